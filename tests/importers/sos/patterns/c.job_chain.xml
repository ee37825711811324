<?xml version="1.0" encoding="ISO-8859-1"?>
<job_chain title="The second nested chain">
  <job_chain_node state="c1" job="step" next_state="c2" error_state="error"/>
  <job_chain_node state="c2" job="step" next_state="success" error_state="error"/>
  <job_chain_node state="success"/>
  <job_chain_node state="error"/>
</job_chain>
