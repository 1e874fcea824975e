"""Small factory files."""

from xml.sax.saxutils import quoteattr

GPU = {"GLIDEIN_Resource_Slots": "GPUs,2,type=main"}


def entry(name, site="A", cpus=8, memory=16000, enabled=True, **more):
    sizes = {"GLIDEIN_CPUS": cpus, "GLIDEIN_MaxMemMBs": memory, "GLIDEIN_Max_Walltime": 86400}
    values = {"GLIDEIN_Site": site, "GLIDEIN_Supported_VOs": "CMS, dune"} | sizes | more
    attrs = (
        f'<attr name="{key}" value={quoteattr(str(value))}/>' for key, value in values.items() if value is not None
    )
    return f'<entry name="{name}" enabled="{enabled}"><attrs>{"".join(attrs)}</attrs></entry>'


def factory(*entries):
    return f'<?xml version="1.0"?>\n<glidein><entries>{"".join(entries)}</entries></glidein>'


def send(api, text, query=""):
    return api.post(f"/api/v1/import/factory/?{query}", text, content_type="application/xml")


def imported(api, *entries, query=""):
    response = send(api, factory(*entries), query)
    assert response.status_code == 200, response.content
    return response.json()
