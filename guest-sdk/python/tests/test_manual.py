import re
from pathlib import Path

REPOSITORY = Path(__file__).parents[3]


def test_the_manuals_code_is_from_the_example_or_a_test() -> None:
    example = REPOSITORY / "examples" / "myapp-python"
    files = [*example.glob("src/*/*.py"), *example.glob("tests/*.py")]
    files += Path(__file__).parent.glob("*.py")
    sources = "".join(file.read_text() for file in files)
    manual = (REPOSITORY / "docs" / "python.md").read_text()

    blocks = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)

    assert blocks
    assert [block for block in blocks if block not in sources] == []
