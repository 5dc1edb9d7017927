"""Where a job's work runs, and where its products are kept.

A lab builds models and samples into a store, and runs the attacks' heavy steps. `lab.py` has the interface and the
lab that works in this process. `cluster/` has the one that works on Ray, and `jobs/` submits whole jobs to a cluster.
This is the only package that imports Ray, and it does so lazily.
"""
