cli_sources += files(
  'assessment.c',
  'chains.c',
  'cycles.c',
  'finding.c',
  'graph.c',
  'homes.c',
  'pipelines.c',
  'report.c',
  'symptoms.c',
  'verdict.c',
)
