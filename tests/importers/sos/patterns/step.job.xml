<?xml version="1.0" encoding="ISO-8859-1"?>
<job order="yes" stop_on_error="no" tasks="5">
  <params><param name="codes" value=""/></params>
  <script language="shell"><![CDATA[
for pair in $SCHEDULER_PARAM_CODES; do
  [ "${pair%=*}" = "${JOBNET_UNIT##*/}" ] && exit "${pair#*=}"
done
exit 0
  ]]></script>
  <run_time/>
</job>
