K: dict = {}
