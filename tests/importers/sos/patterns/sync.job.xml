<?xml version="1.0" encoding="ISO-8859-1"?>
<job order="yes" stop_on_error="no">
  <script language="java"
          java_class="com.sos.jitl.sync.JobSchedulerSynchronizeJobChainsJSAdapterClass"/>
</job>
