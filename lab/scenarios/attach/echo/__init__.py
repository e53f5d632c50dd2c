"""UDP echo under rising load on e1000: Linux's driver beside `ringway attach`."""
