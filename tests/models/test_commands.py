"""occbench fit and occbench score."""

import io
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn import metrics
from typer.testing import CliRunner

import occbench
from occbench.cli import app

pytestmark = pytest.mark.filterwarnings("ignore:.*are alarms because")

PLUGIN = """
import numpy as np
from occbench.detectors import register

@register("centre")
class Centre:
    def fit(self, X):
        self.centre = X.mean(axis=0)

    def score_samples(self, X):
        return -self.explain(X).sum(axis=1)

    def explain(self, X):
        return np.abs(X - self.centre)
"""


def invoked(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


@pytest.fixture
def table(readings, folder):
    table = readings(330).assign(status=["ok"] * 300 + ["fault"] * 30)
    table.loc[300:, "temp"] = 50
    table.to_csv("table.csv", index=False)
    return table


def test_options_reach_the_model(table):
    fitted = invoked(
        "fit table.csv --detector ocsvm --out new/model --label status --normal ok "
        "--ignore site,drift --param nu=1e-1 --threshold 0.1 --seed 3"
    )
    assert "left out: an ID" in fitted.stdout
    model = occbench.load("new/model")
    assert model.schema.names == ["load", "temp"]
    detector = model.detector
    assert (detector.nu, detector.threshold, detector.random_state) == (0.1, 0.1, 3)
    assert "of 330 rows" in invoked("score new/model table.csv --out scored.csv").stderr
    assert pd.read_csv("scored.csv").is_anomaly[300:].all()


def test_fit_never_overwrites_its_input(table):
    before = Path("table.csv").read_bytes()
    with pytest.raises(ValueError, match="would overwrite an input"):
        invoked("fit table.csv --detector knn --out ./table.csv")
    assert Path("table.csv").read_bytes() == before


def test_a_plug_ins_model_scores_to_standard_output_in_another_process(table):
    Path("centre.py").write_text(PLUGIN)
    invoked(
        "fit table.csv --detector centre --plugin centre.py --out model --label status --normal ok"
    )
    Path("elsewhere").mkdir()
    Path("centre.py").rename("elsewhere/centre.py")
    arguments = ["score", "model", "table.csv", "--explain", "--plugin", "elsewhere/centre.py"]
    command = [sys.executable, "-c", "from occbench.cli import main; main()", *arguments]
    scored = pd.read_csv(io.BytesIO(subprocess.check_output(command)))
    pd.testing.assert_frame_equal(scored[table.columns], table, check_dtype=False)
    assert scored.explanation[300:].str.startswith("temp").all()


def test_fit_overwrites_a_model_and_nothing_else(table):
    Path("today.csv").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match=r"today\.csv, which is not a model"):
        invoked("fit table.csv --detector knn --out today.csv")
    assert Path("today.csv").read_text() == "a,b\n1,2\n"
    invoked("fit table.csv --detector knn --out model")
    invoked("fit table.csv --detector lof --out model")
    assert occbench.load("model").name == "lof"


def test_several_files_are_one_table_and_none_of_them_is_overwritten(table):
    Path("parts").mkdir()
    table[:100].to_csv("parts/1.csv", index=False)
    table[100:].to_csv("parts/2.csv", index=False)
    for files, out in [("table.csv", "whole"), ("parts", "joined")]:
        invoked(f"fit {files} --detector knn --label status --anomalous fault --out {out}")
    whole = invoked("score whole table.csv").stdout
    assert invoked("score joined parts/1.csv parts/2.csv").stdout == whole
    with pytest.raises(ValueError, match="would overwrite an input"):
        invoked("score whole parts --out parts/2.csv")


def test_score_and_fit_measure_a_model_as_scikit_learn_does(table, readings):
    later = readings(200, seed=1).assign(status=["ok"] * 150 + ["fault"] * 49 + [None])
    later.loc[150:, "temp"] += 6
    later.to_csv("later.csv", index=False)
    labels = "--label status --normal ok"
    fitted = invoked(f"fit table.csv --detector knn {labels} --test later.csv --out model").stdout
    printed = invoked(f"score model later.csv {labels} --out scored.csv").stdout
    scored = pd.read_csv("scored.csv")[:-1]
    truth, flagged = scored.status == "fault", scored.is_anomaly == 1
    assert (
        printed.split()
        == (
            f"On 150 normal and 49 anomalous rows: detection rate {flagged[truth].mean():.1%} "
            f"false-alarm rate {flagged[~truth].mean():.1%} "
            f"precision {metrics.precision_score(truth, flagged):.1%} "
            f"macro-F1 {metrics.f1_score(truth, flagged, average='macro'):.3f} "
            f"ROC-AUC {metrics.roc_auc_score(truth, scored.anomaly_score):.3f}"
        ).split()
    )
    assert printed in fitted

    options = {"out": "scored.csv", "label": "status", "normal": ["ok"]}
    healthy = occbench.score_file("model", later[:150], **options).performance
    assert healthy.metrics == {"false_alarm_rate": flagged[~truth].mean()}
    with pytest.warns(UserWarning, match="No row has the label 'ok'"):
        faulty = occbench.score_file("model", later[150:], **options).performance
    assert faulty.metrics == {"detection_rate": flagged[truth].mean()}


def test_a_model_is_not_measured_against_a_column_that_it_learned_from(table):
    with pytest.raises(ValueError, match="learned from 'status'"):
        occbench.score_file(
            occbench.fit(table[:300], "knn"), table, None, label="status", normal=["ok"]
        )


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_stops_a_fit_that_is_inside_compiled_code(table):
    endless = "print(flush=True); sum(range(10**15))"
    Path("slow.py").write_text(PLUGIN.replace("self.centre = X.mean(axis=0)", endless))
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from occbench.cli import main; main()"
    )
    arguments = ["fit", "table.csv", "--detector", "centre", "--plugin", "slow.py", "--out", "m"]
    with subprocess.Popen(
        [sys.executable, "-c", script, *arguments], stdout=subprocess.PIPE
    ) as fit:
        try:
            fit.stdout.readline()
            fit.send_signal(signal.SIGINT)
            assert fit.wait(timeout=20) == -signal.SIGINT
        finally:
            fit.kill()
    assert not Path("m").exists()


def test_a_plug_in_that_exits_fails_the_command(readings):
    readings(100).to_csv("rows.csv", index=False)
    Path("quits.py").write_text(
        "import sys\nfrom occbench import register\n@register('quits')\nclass Quits:\n"
        "    def fit(self, X): sys.exit()\n    def score_samples(self, X): pass\n"
    )
    with pytest.raises(ValueError, match=r"sys\.exit"):
        invoked("fit rows.csv --plugin quits.py --detector quits --out m")
