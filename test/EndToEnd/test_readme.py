"""The README's samples work as they are written."""

import re
import shlex


def samples(source_dir, language):
    text = (source_dir / "README.md").read_text()
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


def test_the_layer_passes_its_check(run, source_dir):
    result = run("quant-run", "-", "--check", input=samples(source_dir, "mlir"))
    assert "check passed" in result.stdout


def test_the_commands_succeed(run, source_dir, tmp_path):
    (tmp_path / "examples").symlink_to(source_dir / "examples")
    commands = re.findall(r"^quant-.*", samples(source_dir, "sh"), re.MULTILINE)
    assert commands
    for command in commands:
        run(*shlex.split(command), cwd=tmp_path)
    assert (tmp_path / "libmxfp4.h").exists()
