"""Central policy, previews and why-idle answers for HTCondor and glidein pools."""
