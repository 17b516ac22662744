"""The findings' codes, in the order in which they are reported."""

CODES = ("unlike_real", "off_label", "copied", "collapsed", "missing_class")
