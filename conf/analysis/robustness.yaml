_target_: lvngsl.analysis.robustness.Robustness
results: [] # result directories or splits CSV files; by default output_dir
where: [] # filters as in lvngsl-report: 'analysis.where=["split=public"]'
spread: std # or ci95
