<?xml version="1.0" encoding="ISO-8859-1"?>
<job_chain title="Two chains in one, each of which may be skipped">
  <job_chain_node state="a1" job="step" next_state="b" error_state="a2"/>
  <job_chain_node.job_chain state="b" job_chain="b" next_state="a2" error_state="error"/>
  <job_chain_node state="a2" job="step" next_state="c" error_state="error">
    <on_return_codes>
      <on_return_code return_code="3 7..9"><to_state state="a3"/></on_return_code>
    </on_return_codes>
  </job_chain_node>
  <job_chain_node.job_chain state="c" job_chain="/c" next_state="a3" error_state="error"/>
  <job_chain_node state="a3" job="step" next_state="success" error_state="error"/>
  <job_chain_node state="success"/>
  <job_chain_node state="error"/>
</job_chain>
