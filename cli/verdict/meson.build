cli_sources += files(
  'assessment.c',
  'chains.c',
  'cycles.c',
  'finding.c',
  'graph.c',
  'homes.c',
  'incidents.c',
  'pipelines.c',
  'report.c',
  'stalls.c',
  'symptoms.c',
  'verdict.c',
)
