from dre_bench.bench.reports.style import label_panels, panels


def test_a_panels_title_breaks_between_words():
    _, all_axes = panels(4, 4)
    headings = ["gaussian_mixture 1000", "two_moons 10000", "standard_alpha_div", "normal 1, bimodal"]
    label_panels(all_axes, headings, "x", ["y"] * 4)
    assert [axes.get_title().splitlines() for axes in all_axes] == [
        ["gaussian_", "mixture 1000"],
        ["two_moons 10000"],
        ["standard_alpha_", "div"],
        ["normal 1,", "bimodal"],
    ]
