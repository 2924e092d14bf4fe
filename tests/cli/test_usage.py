from lvngsl.cli.usage import format_usage


def test_usage_lists_user_options_and_selected_settings(tmp_path):
    (tmp_path / "rewiring").mkdir()
    (tmp_path / "rewiring/a_new_one.yaml").write_text("_target_: mine.Method\nhubs: 3\n")
    text = format_usage("config", ["rewiring=a_new_one", "dataset=files"], [tmp_path])
    for expected in "rewiring: a_new_one, borf", "hubs: 3", "id_column: id", "$(lvngsl-train -sc", "experiment: ":
        assert expected in text
    assert "preset/" not in text
