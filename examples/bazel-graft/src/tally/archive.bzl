"""Like http_archive, for a file in the workspace."""

def _archive(context):
    context.download_and_extract("file://%s" % context.path(context.attr.file))
    context.file("BUILD", 'exports_files(["bits.h"])\n')

archive = repository_rule(_archive, attrs = {"file": attr.label()})
