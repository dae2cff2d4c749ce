add_library(fsl_plan STATIC
  archive.c
  builder.c
  candidates.c
  check.c
  checkpoints.c
  conv_costs.c
  draft.c
  emit.c
  exchanges.c
  frontier.c
  fuse.c
  listing.c
  moves.c
  outline.c
  place.c
  plan.c
  planner.c
  request.c
  resident.c
  schedule.c
  search.c
  searches.c
  summary.c
  work.c
)
target_link_libraries(fsl_plan PUBLIC fsl_graph)
