from click.testing import CliRunner

from shapevote.cli import main


def run(*arguments):
    return CliRunner().invoke(main, ["measure", *map(str, arguments)])


def test_a_user_adds_a_measurement_with_no_code(tmp_path):
    recipe, table, output = (tmp_path / name for name in ("hip.toml", "hips.csv", "out.csv"))
    recipe.write_text(
        'points = ["a", "b", "c"]\nmeasures = [{ name = "head", circle_radius = ["a", "b", "c"] }]'
    )
    table.write_text("image,object,point,x,y\nf,L,0,0,50\nf,L,1,50,0\nf,L,2,100,50")
    assert run(table, "--recipe", recipe, "-o", output, "--spacing", 0.5).exit_code == 0
    assert output.read_text().splitlines()[1] == "f,left,head,25,mm,,,given,,,,labelled,,,"


def test_bad_input_is_one_line(tmp_path):
    for options, cause in (("--recipe=ceph", "none.csv: cannot be read"), ("--recipe=face", "`measures`")):
        result = run(tmp_path / "none.csv", options, "-o", tmp_path / "out.csv")
        assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
        assert cause in result.stderr
