_target_: lvngsl.analysis.cost.Cost
results: [] # result directories or splits CSV files; by default output_dir
where: [] # filters as in lvngsl-report: 'analysis.where=["split=public"]'
