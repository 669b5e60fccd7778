"""The CSV files of Nsight Systems and rocprofv3."""
