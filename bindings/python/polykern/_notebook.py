"""Shows a recording in Jupyter: its timeline, its summary and its DAG."""

import html
import os
import shutil
import subprocess

from polykern._core import Array, Value

# Graphviz takes minutes over thousands of nodes, and nobody could read the result.
_MAX_LINES = 1000
_TIMEOUT_SECONDS = 20


def _draw(dag: str) -> str:
    # A relative entry of PATH, or an empty one, would lead to the working directory.
    program = shutil.which("dot", path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())))
    if dag.count("\n") > _MAX_LINES:
        return '<p>The DAG is too large to draw here. Use <code>save("dag.dot")</code>.</p>'
    problem = "Install Graphviz to see the DAG drawn."
    if program:
        try:
            drawn = subprocess.run(
                [program, "-Tsvg"],
                input=dag,
                capture_output=True,
                encoding="utf-8",
                timeout=_TIMEOUT_SECONDS,
                check=True,
            ).stdout
            return drawn[drawn.index("<svg") :]
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            problem = f"Graphviz could not draw the DAG: {error}"
    return f"<p>{html.escape(problem)}</p><pre>{html.escape(dag)}</pre>"


def html_of(value: Value) -> str | None:
    if isinstance(value, Array) or not {"dag", "svg", "device_time"} <= set(dir(value)):
        return None
    parts = [
        value.svg(),
        f"<pre>{html.escape(value.summary())}</pre>",
        _draw(value.dag()),
    ]
    # These classes keep the notebook from typesetting a name with dollars in it as a formula.
    classes = "tex2jax_ignore mathjax_ignore"
    return "".join(f'<div class="{classes}" style="overflow:auto">{p}</div>' for p in parts)
