import html
import io
import math
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import accumulate, combinations, product

import pandas as pd
import pytest
from scipy import stats

import occbench
from occbench.benchmarks.leaderboard import documents, tables
from occbench.benchmarks.leaderboard.board import (
    BANDS,
    Board,
    by_mean_rank,
    head_to_head,
    kinds_of_set,
    places,
)
from occbench.benchmarks.leaderboard.plots import pictures
from occbench.benchmarks.leaderboard.tracks import ENTRIES, Track
from occbench.benchmarks.metrics import METRICS
from occbench.benchmarks.report.plot_style import short

TRACK = Track.named("default")
AWKWARD = "=a_b & <i>c</i> 50% $x$"


def runs_of(name):
    return pd.read_csv(ENTRIES / "leaderboard" / name / "runs.csv").set_index("scenario")


def newcomer(label, like="ensemble", n_failed=0):
    """A shipped entry under another label, which failed on its first few sets."""
    entry = occbench.Results.load(ENTRIES / "leaderboard" / like)
    runs = entry.runs.assign(detector=label)
    runs.loc[: n_failed - 1, list(METRICS)] = math.nan
    runs.loc[: n_failed - 1, "status"] = "timed out after 1800 s"
    configs = [each.model_copy(update={"label": label}) for each in entry.record.configs]
    return replace(entry, runs=runs, record=entry.record.model_copy(update={"configs": configs}))


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    documents.save(Board.of(TRACK, "roc_auc", newcomer(AWKWARD, n_failed=3)), folder)
    return folder


def test_with_no_detector_it_prints_the_board_and_needs_and_writes_nothing(command, tmp_path):
    done = command("leaderboard")
    assert done.returncode == 0, done.stderr
    assert re.search(r"\| knn +\| 1000 ", done.stdout)
    assert not list(tmp_path.iterdir())


def test_the_columns_are_plain_summaries_of_an_entry():
    row, runs = occbench.leaderboard().standings.set_index("detector").loc["lof"], runs_of("lof")
    for name in ("roc_auc", "average_precision", "false_alarm_rate", "detection_rate"):
        assert row[name] == pytest.approx(runs[name].mean())
    assert row["seconds"] == pytest.approx((runs["fit_seconds"] + runs["score_seconds"]).median())


def test_a_failure_loses_every_game_and_counts_as_chance():
    board, runs = Board.of(TRACK, "roc_auc", newcomer("mine", n_failed=30)), runs_of("ensemble")
    row, failed, rest = board.standings.loc["mine"], runs[:30], runs[30:]
    assert row["failed"] == 30
    assert row["roc_auc"] == pytest.approx((30 * 0.5 + rest["roc_auc"].sum()) / 100)
    shares = 1 - failed["n_test_normal"] / failed["n_test"]
    assert row["average_precision"] * 100 == pytest.approx(
        shares.sum() + rest["average_precision"].sum()
    )
    against = head_to_head(board, "mine").loc["ensemble"]
    assert against[["wins", "ties", "losses", "finding"]].tolist() == [0, 70, 30, "worse"]
    text = documents.document(board, "markdown")
    assert "failed on 30 sets" in text
    assert "timed out after 1800 s" in text


def test_one_that_fails_everywhere_comes_last(tmp_path):
    board = Board.of(TRACK, "fit_seconds", newcomer("mine", n_failed=100))
    assert board.standings.index[-1] == "mine"
    documents.save(board, tmp_path)
    assert not re.search(r"\bnan\b", (tmp_path / "leaderboard.md").read_text("utf-8"))


def test_a_newcomer_cannot_take_the_place_of_a_shipped_detector():
    standings = Board.of(TRACK, "roc_auc", newcomer("knn")).standings
    assert standings.at["knn", "roc_auc"] == pytest.approx(runs_of("knn")["roc_auc"].mean())
    assert standings.at["knn (new)", "rank"] == standings.at["ensemble", "rank"]


def test_any_metric_can_decide_the_games():
    board = Board.of(TRACK, "fit_seconds")
    assert board.standings.at["pca", "rank"] < board.standings.at["kcm", "rank"]
    order = list(by_mean_rank(board, board.tested[0]).mean_ranks.index)
    assert order.index("pca") < order.index("kcm")
    with pytest.raises(ValueError, match="no metric on the leaderboard called 'delay'"):
        occbench.leaderboard("knn", metric="delay")


def test_the_tests_are_wilcoxons_with_a_correction():
    board = Board.of(TRACK, "roc_auc", reference="knn")
    found = head_to_head(board, "knn").at["iforest", "p"]
    gains = (runs_of("knn")["roc_auc"] - runs_of("iforest")["roc_auc"]).round(12)
    plain = stats.wilcoxon(gains).pvalue
    assert plain < found <= plain * len(board.standings)


def holm_by_hand(pairs, runs=runs_of):
    gains = {(a, b): (runs(a)["roc_auc"] - runs(b)["roc_auc"]).round(12) for a, b in pairs}
    rising = sorted((stats.wilcoxon(each).pvalue, pair) for pair, each in gains.items())
    scaled = accumulate((p * (len(rising) - n) for n, (p, _) in enumerate(rising)), max)
    return {pair: min(p, 1) for p, (_, pair) in zip(scaled, rising, strict=True)}


@pytest.mark.parametrize("reference", [None, "lof"])
def test_the_correction_is_for_the_chosen_rivals_and_for_choosing_a_leader(reference):
    rivals = ["lof", "kcm", "gmm", "pca"]
    board = Board.of(TRACK, "roc_auc", rivals=rivals, reference=reference)
    pairs = [pair for pair in combinations(rivals, 2) if reference in (None, *pair)]
    assert board.tested == [reference or "kcm"]
    assert len(board.tests) == 2 * len(pairs)
    for (a, b), p in holm_by_hand(pairs).items():
        assert board.tests["p"][a, b] == board.tests["p"][b, a] == pytest.approx(p)


def test_a_newcomer_and_a_reference_share_one_correction():
    run = newcomer("mine", like="kcm")
    board = Board.of(TRACK, "roc_auc", run, rivals=["gmm", "pca"], reference="lof")
    pairs = [("mine", "lof"), *product(["mine", "lof"], ["gmm", "pca"])]
    expected = holm_by_hand(pairs, lambda name: runs_of(name.replace("mine", "kcm")))
    for (a, b), p in expected.items():
        assert head_to_head(board, a).at[b, "p"] == pytest.approx(p)


def test_the_elo_of_two_rivals_is_their_odds_and_the_first_named_is_the_anchor():
    gains = (runs_of("pca")["roc_auc"] - runs_of("lof")["roc_auc"]).round(12)
    won = (gains > 0).sum() + (gains == 0).sum() / 2
    rows = occbench.leaderboard(rivals=["lof", "pca"]).standings.set_index("detector")
    expected = {"lof": 1000, "pca": 1000 + 400 * math.log10(won / (100 - won))}
    assert rows["elo"].to_dict() == pytest.approx(expected, abs=0.01)
    assert sorted(rows["rank"]) == [1, 2]


@pytest.mark.parametrize(
    ("rivals", "reference", "anchor", "count"),
    [
        (["lof", "knn"], None, "knn", 3),
        (["lof", "knn"], "mine", "mine", 3),
        (["mine", "lof"], None, "lof", 2),
        (["lof"], "pca", "pca", 3),
        ([], "pca", "pca", len(TRACK.entries) + 1),
    ],
)
def test_the_newcomer_and_the_reference_are_always_shown(rivals, reference, anchor, count):
    rows = Board.of(TRACK, "roc_auc", newcomer("mine"), False, rivals, reference).standings
    assert len(rows) == count
    assert {"mine", *rivals} <= set(rows.index)
    assert rows.loc[anchor, ["elo", "elo_low", "elo_high"]].tolist() == [1000] * 3


def test_every_document_and_figure_of_a_subset_says_so_and_names_no_one_else():
    board = Board.of(TRACK, "roc_auc", newcomer("mine"), rivals=["lof", "icl"])
    texts = documents.files(board, lambda _: "")
    cells = pd.read_csv(io.StringIO(texts.pop("leaderboard.csv")))
    assert set(cells["left_out"]) == {len(TRACK.entries) - 2}
    titles = [each.figure.get_suptitle() for each in pictures(board)]
    for text in [*texts.values(), *titles]:
        assert f"2 of the {len(TRACK.entries)}" in " ".join(text.split())
        assert not re.search(r"\b(knn|ensemble|lunar|dte)\b", text)
    assert "chosen subset" not in documents.document(Board.of(TRACK, "roc_auc"), "latex")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--detectors", "lof,kmm"], "'kmm'; did you mean"),
        (["pca", "--detectors", "lunr"], "did you mean 'lunar'"),
        (["pca", "--reference", "ensembel"], "did you mean 'ensemble'"),
        (["--track", "tuned", "--detectors", "lof,icl"], "called 'icl'"),
        (["--detectors", "lof"], "name another rival"),
    ],
)
def test_a_wrong_choice_is_refused_before_any_fit(command, tmp_path, arguments, message):
    done = command("leaderboard", *arguments)
    assert done.returncode == 1
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_quick_headline_leaves_open_the_place_on_the_whole_board():
    whole = Board.of(TRACK, "roc_auc").standings["rank"]
    quick = Board.of(TRACK, "roc_auc", quick=True)
    for name, rank in whole.items():
        best, worst = places(replace(quick, reference=name), name)
        assert best <= rank <= worst
    assert f"{quick.tested[0]} ranks between 1 and " in tables.opening(quick)[0]


@pytest.mark.parametrize(
    ("track", "like", "reference"),
    [("default", "kcm", "lof"), ("default", None, None), ("adbench", None, "GOAD (published)")],
)
def test_the_diagram_joins_just_those_that_the_headline_cannot_part(track, like, reference):
    run = like and newcomer("mine", like)
    board = Board.of(Track.named(track), "roc_auc", run, reference=reference)
    figure = list(pictures(board))[-1].figure
    names = [label.get_text().rpartition(" (")[0] for label in figure.axes[0].get_yticklabels()]
    assert sorted(names) == sorted(map(short, board.standings.index))
    for name, axes, headline in zip(board.tested, figure.axes, tables.opening(board), strict=True):
        findings = head_to_head(board, name)["finding"].rename(short)
        joined = {names[line.get_ydata()[0]] for line in axes.lines if line.get_lw() > 3}
        assert joined == {name, *findings.index[findings == "not significant"]}
        for marker, finding in ("^", "worse"), ("v", "better"):
            (line,) = (each for each in axes.lines if each.get_marker() == marker)
            assert {names[row] for row in line.get_ydata()} == {
                *findings.index[findings == finding]
            }
        ranks = re.search(r"ranks (?:between )?(\d+)(?: and (\d+))? of", headline)
        best, worst = int(ranks[1]), int(ranks[2] or ranks[1])
        assert worst - best == len(joined) - 1


def test_the_mean_ranks_are_those_of_the_sets():
    rivals = ["lof", "pca", "knn", "hbos"]
    values = pd.DataFrame({name: runs_of(name)["roc_auc"].round(12) for name in rivals})
    board = Board.of(TRACK, "roc_auc", rivals=rivals, reference="lof")
    found = by_mean_rank(board, "lof").mean_ranks
    assert found.to_dict() == pytest.approx(values.rank(axis=1, ascending=False).mean().to_dict())


def test_a_rating_that_no_game_bounds_is_noted():
    def notes(metric):
        return tables.standings_table(Board.of(TRACK, metric, rivals=["pca", "icl"])).notes[0]

    assert "wins every game" in notes("fit_seconds")
    assert "wins every game" not in notes("roc_auc")


def test_every_form_describes_the_shipped_detectors_that_it_shows():
    board = Board.of(TRACK, "roc_auc", newcomer("lunar"), rivals=["icl", "dte"])
    texts, described = documents.files(board, lambda _: ""), TRACK.descriptions
    for name in ("leaderboard.md", "leaderboard.tex", "leaderboard.html"):
        text = html.unescape(texts[name])
        assert {label for label, each in described.items() if each in text} == {"icl", "dte"}
    tuned = documents.document(Board.of(Track.named("tuned"), "roc_auc"), "markdown")
    assert described["deep-svdd"].partition(".")[0] in tuned
    assert described["deep-svdd"] not in tuned


def test_each_way_of_dividing_the_sets_has_them_all_once():
    board = Board.of(TRACK, "roc_auc", newcomer("mine"))
    rows = {row[0]: row for row in tables.kinds_table(board, "mine").rows}
    for bands in BANDS.values():
        assert sum(int(rows[band][1]) for band in bands) == 100
    assert [rows[band][1] for band in BANDS["width"]] == ["25"] * 4
    large = runs_of("knn")["n_train"] >= 2000
    gain = (runs_of("ensemble")["roc_auc"] - runs_of("knn")["roc_auc"])[large].mean()
    assert rows["2,000 training rows or more"][4] == f"{gain:+.3f}".replace("-", "−")


def test_the_quick_subset_has_five_sets_of_each_width():
    kinds = dict(kinds_of_set(Board.of(TRACK, "roc_auc", quick=True)))
    assert [len(kinds[band]) for band in BANDS["width"]] == [5] * 4


def test_published_results_are_marked_and_a_missing_one_is_no_failure():
    rows = occbench.leaderboard(track="adbench").standings.set_index("detector")
    assert rows.loc["GOAD (published)", ["source", "sets", "failed"]].tolist() == [
        "published",
        38,
        0,
    ]
    assert rows.at["DTE-NP (published)", "roc_auc"] == pytest.approx(0.871, abs=5e-4)
    assert not rows.index.str.contains("oracle|KNN").any()
    by_f1 = occbench.leaderboard(track="adbench", metric="f1").standings
    assert set(by_f1["source"]) == {"shipped"}


def test_a_users_file_is_not_replaced(tmp_path):
    (tmp_path / "leaderboard.md").write_text("My notes")
    with pytest.raises(ValueError, match=r"leaderboard\.md, which is not"):
        occbench.leaderboard("knn", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["My notes"]


def test_a_label_stays_text_in_the_csv(awkward):
    cells = pd.read_csv(io.StringIO((awkward / "leaderboard.csv").read_text("utf-8")))
    assert cells.loc[cells["source"] == "new", "detector"].tolist() == [f"'{AWKWARD}"]


@pytest.mark.parametrize("track", ["default", "tuned"])
def test_the_latex_table_fits_a_column_with_little_shrinking(latex, tmp_path, track):
    board = Board.of(Track.named(track), "roc_auc", newcomer("my_method & co"))
    (tmp_path / "board.tex").write_text(documents.document(board, "latex"), "utf-8")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        r"\let\fit\resizebox"
        r"\renewcommand\resizebox[3]{\sbox0{#3}\typeout{width \the\wd0}\fit{#1}{#2}{\box0}}"
        r"\begin{document}\input{board.tex}\end{document}"
    )
    command = [latex, "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "too large" not in done.stdout
    column = 240  # In points, as in most two-column styles.
    widths = re.findall(r"width ([\d.]+)pt", done.stdout)
    assert len(widths) == 2
    assert column / max(map(float, widths)) > 0.7


def test_the_page_loads_alone_and_nothing_is_off_the_screen(browser, awkward, tmp_path):
    from playwright.sync_api import sync_playwright

    alone = shutil.copy(awkward / "leaderboard.html", tmp_path / "alone.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        page.goto(alone.as_uri())
        assert page.locator("section").first.inner_text().startswith(f"{AWKWARD} ranks")
        assert page.locator("i").count() == 0
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 3
        scrolling = (
            "[...document.querySelectorAll('.scroll')].some(e => e.scrollWidth > e.clientWidth)"
        )
        assert not page.evaluate(scrolling)
