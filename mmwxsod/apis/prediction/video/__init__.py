"""Video files and cameras: reading frames, steadying their maps, and writing the result. PyAV is imported late."""
