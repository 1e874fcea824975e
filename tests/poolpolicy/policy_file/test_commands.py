def test_a_file_is_tried_applied_and_exported_on_the_command_line(manage, tmp_path):
    (tmp_path / "policy.yaml").write_text("format: 1\ngroups:\n  ops: {members: [no]}\n")
    (tmp_path / "huge.yaml").write_text("#" * (2**23 + 1))
    manage("migrate")

    assert manage("apply", "policy.yaml", "--dry-run").stdout.startswith('+ groups.ops\n    members: ["no"]\nWould')
    assert manage("apply", "policy.yaml").stdout.endswith("Changed 1 draft. Nothing was published.\n")
    assert "groups:\n  ops:\n    members:\n    - 'no'\n" in manage("export").stdout
    refused = manage("apply", "huge.yaml")
    assert refused.returncode == 1
    assert refused.stderr.startswith("huge.yaml: line 1: The file is over the limit of 8 MiB.")
