NODES = "id,label,size,age\n007,cat,1.5,3\n7,dog,-2,4\nNA,,0.25,5\nx y,cat,1e2,6\n"
EDGES = "source,target,weight\n007,7,0.5\n7,NA,2\nNA,7,3\nNA,NA,1\n"
