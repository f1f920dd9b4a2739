"""Each module yields its workloads from `workloads(device)`."""
