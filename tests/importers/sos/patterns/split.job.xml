<?xml version="1.0" encoding="ISO-8859-1"?>
<job order="yes" stop_on_error="no">
  <params><param name="state_names" value="b1;c1"/></params>
  <script language="java" java_class="com.sos.jitl.splitter.JobChainSplitterJSAdapterClass"/>
</job>
