"""A page for each section of gallery.md, made by running its example."""

import re
from contextlib import chdir
from pathlib import Path

import matplotlib.pyplot as plt

import cookbook as cb
from cookbook.basics.phrases import counted

PAGE = """\
# {title}

{question}

## The data

The table has {rows}:

```text
{data}
```

## The call

```python
import cookbook as cb

{call}
```

{answer}

![{title}]({name}.png)

## The same model in plain PyMC

{download}```python
{script}
```
"""


def sections():
    """The file's name, the title, the question and the example of each."""
    text = Path(__file__).with_suffix(".md").read_text(encoding="utf-8")
    found = re.findall(
        r"^## (.*?)\n\n(.*?)\n\n```python\n(.*?)\n```", text, re.DOTALL | re.MULTILINE
    )
    return [(re.sub(r"\W+", "-", title.lower()), title, *rest) for title, *rest in found]


def write(folder, name, title, question, call):
    exec(call, made := {"cb": cb})
    made["figure"].savefig(folder / f"{name}.png", dpi=110)
    plt.close(made["figure"])
    data, answer, analysis = made["data"], made["answer"], made["posterior"].analysis
    script, download = analysis.code(), ""
    if script.index("with pm.Model") > 800:
        with chdir(folder):
            script = analysis.code(data=f"{name}.npz")
        download = f"It reads its arrays from [{name}.npz]({name}.npz).\n\n"
    page = PAGE.format(
        name=name,
        title=title,
        question=question,
        rows=counted(len(data), "row") + ", and begins" * (len(data) > 5),
        data=data.head().round(3).to_string(),
        call=call,
        answer=f"> {answer}" if isinstance(answer, str) else f"```text\n{answer!r}\n```",
        download=download,
        script=script.strip(),
    )
    (folder / f"{name}.md").write_text(page, encoding="utf-8")


def index():
    """In place of gallery.md's own text: a picture that links to each page."""
    cards = "".join(f"- [![]({name}.png){title}]({name}.md)\n" for name, title, *_ in sections())
    pages = "\n".join(f"gallery/{name}" for name, *_ in sections())
    cards = re.sub(r"\]\(", "](gallery/", cards)
    return f"# Gallery\n\n{{.gallery}}\n{cards}\n```{{toctree}}\n:hidden:\n\n{pages}\n```\n"
