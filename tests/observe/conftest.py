from in_process import bench as bench
