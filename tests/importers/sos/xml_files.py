"""Short ways to write the files of a live folder."""

from xml.sax.saxutils import escape, quoteattr


def params(**values):
    rows = "".join(
        f'<param name="{name}" value={quoteattr(value)}/>' for name, value in values.items()
    )
    return f"<params>{rows}</params>"


def job(script="true", inside="", attributes='stop_on_error="no"'):
    return f"<job {attributes}>{inside}\n<script>{escape(script)}</script></job>"


def node(state, attributes="", job="work", inside=""):
    return f'<job_chain_node state="{state}" job="{job}" {attributes}>{inside}</job_chain_node>'


def end(state):
    return f'<job_chain_node state="{state}"/>'


def chain(*nodes, attributes=""):
    """The first node is on line 2."""
    return "\n".join([f"<job_chain {attributes}>", *nodes, "</job_chain>"])


def order(inside="", attributes=""):
    return f"<order {attributes}>{inside}</order>"


def daily(time, attributes="", inside=""):
    return f'<run_time {attributes}><period single_start="{time}"/>{inside}</run_time>'


def write_files(folder, files):
    """The names are given without ".xml", unless they end in ".sh"."""
    for name, content in files.items():
        path = folder / (name if name.endswith(".sh") else f"{name}.xml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder
