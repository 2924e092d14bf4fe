_target_: lvngsl.analysis.ablation.Ablation
results: [] # result directories or splits CSV files; by default output_dir
where: [] # filters as in lvngsl-report: 'analysis.where=["split=public"]'
spread: std # or ci95
noise: true # count edges in a training pass, as the paper does; false counts them in evaluation
