<!-- A made-up factory, with one site that has had no pilot yet. -->
<glidein>
  <entries>
    <entry name="Quarry_ce1" enabled="True">
      <attrs>
        <attr name="GLIDEIN_Site" value="Quarry"/>
        <attr name="GLIDEIN_CPUS" value="4"/>
        <attr name="GLIDEIN_MaxMemMBs" value="8192"/>
        <attr name="GLIDEIN_Max_Walltime" value="28800"/>
        <attr name="GLIDEIN_Supported_VOs" value="sample"/>
      </attrs>
    </entry>
    <entry name="Quarry_ce1_gpu" enabled="True">
      <attrs>
        <attr name="GLIDEIN_Site" value="Quarry"/>
        <attr name="GLIDEIN_CPUS" value="4"/>
        <attr name="GLIDEIN_MaxMemMBs" value="16384"/>
        <attr name="GLIDEIN_Max_Walltime" value="28800"/>
        <attr name="GLIDEIN_Supported_VOs" value="sample"/>
        <attr name="GLIDEIN_Resource_Slots" value="GPUs,1,type=main"/>
      </attrs>
    </entry>
  </entries>
</glidein>
