"""Makes the database itself refuse to alter the log."""

from functools import partial
from typing import Any

from django.db import migrations

REFUSAL = "'Audit entries cannot be changed or deleted.'"
CREATE = {
    "postgresql": [
        f"CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION {REFUSAL}; END $$",
        "CREATE TRIGGER audit_append_only BEFORE UPDATE OR DELETE ON audit_entry FOR EACH ROW EXECUTE FUNCTION audit_refuse()",
    ],
    # Django empties a SQLite table with DELETE, so a trigger on that would break `flush`.
    "sqlite": [
        f"CREATE TRIGGER audit_append_only BEFORE UPDATE ON audit_entry BEGIN SELECT RAISE(ABORT, {REFUSAL}); END",
    ],
}
DROP = {"postgresql": ["DROP FUNCTION audit_refuse() CASCADE"], "sqlite": ["DROP TRIGGER audit_append_only"]}


def run(statements: dict[str, list[str]], apps: Any, editor: Any) -> None:
    for statement in statements[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]
    operations = [migrations.RunPython(partial(run, CREATE), partial(run, DROP))]
