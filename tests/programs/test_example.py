import runpy
from pathlib import Path


def test_the_programs_give_the_estimators_answers(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "programs.py"), run_name="__main__")
    lasso, svm = capsys.readouterr().out.splitlines()
    for line in (lasso, svm):
        assert ": optimal," in line and float(line.split()[-1]) < 1e-5
