read_table = None
