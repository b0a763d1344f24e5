"""Special values of a reading, shared by the table reader and the detector."""

# SCPI instruments report an overload as 9.9e37. A reading of this magnitude always alarms.
RANGE_MARK = 9.9e37
