"""Comparing a release that is coarser than the real tables, by putting the real tables in its form.

A release may give ages as bands, dates as months, or codes as prefixes. Its values then equal no real value, and a copy
of every row would look safe. Each module here recognises one kind of form, and `choosing` picks among them.
"""
