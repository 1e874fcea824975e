"""The migrations describe the models as they are."""

from django.core.management import call_command


def test_no_change_of_a_model_lacks_its_migration(db, capsys):
    call_command("makemigrations", "--dry-run")
    assert capsys.readouterr().out == "No changes detected\n"
