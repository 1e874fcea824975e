# Runs under the condor_master of a schedd's host while QoS classes are enforced. Its argument is the tools' folder.
# It becomes one line of config, so every command ends in a semicolon, and it uses backticks, since HTCondor
# would expand the other form.
PATH="$1:/usr/bin:/bin";

setting() { condor_config_val "POOLPOLICY_QOS_WATCHER_$1" 2>/dev/null; };

# A config that cannot be read is no sign that enforcement has ended.
has_ended() { condor_config_val BIN >/dev/null && ! setting SUSPECTS >/dev/null; };

# A shadow keeps the config that it started with, so only an edit of its job stops it from holding the job.
lift() { condor_qedit -forward -constraint "PoolPolicyQosHoldAfter =!= undefined" PoolPolicyQosHoldAfter undefined; };

# A job's owner can forge its suspended time, but not the run time that its slot reports.
recount() {
    suspects=`setting SUSPECTS` && limit=`setting LIMIT` || return;
    reason=`condor_config_val SYSTEM_PERIODIC_HOLD_PoolPolicyQos_REASON`;
    late=`condor_q -allusers -constraint "$suspects" -af:j PublicClaimId "$limit" "$reason"`;
    [ -n "$late" ] || return;
    ids=`echo "$late" | cut -d " " -f 1 | xargs`;
    # A slot's line has three fields. A job's line has more, since it ends in the hold reason.
    {
        condor_status -constraint "stringListMember(JobId, \"$ids\")" -af JobId PublicClaimId TotalJobRunTime;
        echo "$late";
    } | awk 'NF == 3 { ran[$1, $2] = $3 + 0 } NF > 3 && ran[$1, $2] > $3 + 0' |
        while read -r job claim seconds why; do condor_hold -reason "$why" "$job"; done;
};

# The master sends TERM when this leaves DAEMON_LIST. The second edit is for jobs that were submitted before
# the schedd had read its new config.
trap 'if has_ended; then lift; sleep 5; lift; fi; exit 0' TERM;
trap : HUP;

while :; do
    if has_ended; then lift; else recount; fi;
    sleep "`setting PAUSE || echo 60`" &
    wait $!;
done
