<?xml version="1.0" encoding="ISO-8859-1"?>
<job_chain title="A failure skips a node">
  <job_chain_node state="fetch" job="step" next_state="convert" error_state="load"/>
  <job_chain_node state="convert" job="step" next_state="load" error_state="error"/>
  <job_chain_node state="load" job="step" next_state="success" error_state="error"/>
  <job_chain_node state="success"/>
  <job_chain_node state="error"/>
</job_chain>
