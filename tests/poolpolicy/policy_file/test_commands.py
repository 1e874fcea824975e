import getpass


def test_a_file_is_tried_applied_and_exported_on_the_command_line(manage, tmp_path):
    (tmp_path / "policy.yaml").write_text("format: 1\ngroups:\n  ops: {members: [no]}\n")
    (tmp_path / "huge.yaml").write_text("#" * (2**23 + 1))
    manage("migrate")

    assert manage("apply", "policy.yaml", "--dry-run").stdout.startswith('+ groups.ops\n    members: ["no"]\n')
    assert manage("apply", "policy.yaml").stdout.endswith("Changed 1 draft. Nothing was published.\n")
    assert "groups:\n  ops:\n    members:\n    - 'no'\n" in manage("export").stdout
    refused = manage("apply", "huge.yaml")
    assert refused.returncode == 1
    assert refused.stderr.startswith("huge.yaml: line 1: The file is over the limit of 8 MiB.")


def test_a_file_is_previewed_for_review_and_published_by_command(manage, tmp_path):
    (tmp_path / "policy.yaml").write_text("format: 1\nsites:\n  A: {denied_users: [ana]}\n  B: {}\n")
    manage("token", "admin"), manage("token", "reader", "--role", "viewer")

    assert "A: Denied users gain ana." in manage("apply", "policy.yaml", "--dry-run", "--preview").stdout
    assert "needs the coordinator role" in manage("apply", "policy.yaml", "--as", "reader").stderr
    manage("apply", "policy.yaml")
    assert "nothing was published" in manage("publish", "--all-pending", "--reason", "x", "--dry-run").stdout
    assert "sites: {}" in manage("export", "--published").stdout
    assert manage("publish", "--all-pending", "--reason", "x", "--as", "admin").stdout.endswith(
        "revision 1 of site B.\n"
    )
    assert "- ana" in manage("export", "--published").stdout
    actors = (
        "from poolpolicy.core.audit.models import Entry; print(*Entry.objects.filter(name='A').values_list('actor', "
        "flat=True))"
    )
    assert manage("django", "shell", "-v", "0", "-c", actors).stdout == f"admin {getpass.getuser()} (command line)\n"
