# A method is found by its file, so that its row in methods.def is the only list to keep.
file(GLOB methods CONFIGURE_DEPENDS methods/*.c)
set(arithmetic matrix.c rule.c whitening.c ${methods})
# Vector loops, and the same rounding whether or not the processor has fused multiply-adds.
set_source_files_properties(${arithmetic} PROPERTIES COMPILE_OPTIONS
                            "-ftree-vectorize;-fno-math-errno;-ffp-contract=off")

pkg_check_modules(JPEG REQUIRED IMPORTED_TARGET libjpeg)

add_library(fsl_fewshot STATIC
  ${arithmetic}
  answer.c
  answer_tally.c
  comparison.c
  confusion.c
  episode_file.c
  episode_score.c
  episodes.c
  evaluation.c
  feature_table.c
  features.c
  folds.c
  held_examples.c
  image_finder.c
  image_score.c
  interval.c
  methods.c
  prediction.c
  repeats.c
  score.c
  score_page.c
  score_tables.c
  scorer.c
  support.c
  thumbnail.c
)
target_link_libraries(fsl_fewshot PUBLIC fsl_weights fsl_data fsl_report PRIVATE PkgConfig::JPEG)
