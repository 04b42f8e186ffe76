"""Users' own files: the readers of lattices and tables, and the writers of exports."""
