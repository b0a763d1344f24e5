"""Instruments' header blocks, rows of units, and tables without a header."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldaad_core.errors import AmbiguousInput
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.series import guess_series_roles
from tests.tables.test_reader import make_workbook

ROW_COUNT = 30
LEVELS = [20.5 + index * 7 % 11 for index in range(ROW_COUNT)]


def format_rows(template, start=0, stop=ROW_COUNT):
    return "".join(
        template.format(
            time=f"2024-01-31 10:{index:02}:00",
            record=4711 + index,
            elapsed=index / 4,
            level=LEVELS[index],
            flow=index * 5 % 7 + 0.25,
        )
        + "\n"
        for index in range(start, stop)
    )


TOA5_HEADER = (
    '"TOA5","mast","CR1000X","12345","CR1000X.Std.05","CPU:mast.CR1X","4321","Minute"\n'
    '"TIMESTAMP","RECORD","level","flow"\n"TS","RN","Deg C","mg/m^3"\n"","","Avg","Avg"\n'
)
TOA5_ROW = '"{time}",{record},{level},{flow}'
LABVIEW_SEGMENT = (
    "Channels\t2\t\nSamples\t30\t30\nDate\t2024/01/31\t2024/01/31\nTime\t10:00:00.5\t10:00:00.5\n"
    "Y_Unit_Label\tVolts\tVolts\nX_Dimension\tTime\tTime\nX0\t0.0E+0\t0.0E+0\n"
    "Delta_X\t0.25\t0.25\n***End_of_Header***\t\t\nX_Value\tlevel\tflow\tComment\n"
)
LABVIEW_HEADER = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDate\t2024/01/31\n"
    f"***End_of_Header***\t\n\t\n{LABVIEW_SEGMENT}"
)
LABVIEW_ROW = "{elapsed}\t{level}\t{flow}"
ROWS = format_rows("{time},{level},{flow}")
FILES = {
    "campbell": TOA5_HEADER + format_rows(TOA5_ROW),
    "campbell, two files joined": (
        TOA5_HEADER + format_rows(TOA5_ROW, 0, 12) + TOA5_HEADER + format_rows(TOA5_ROW, 12)
    ),
    "campbell, eight columns": (
        "TOA5,mast,CR6,a,b,c,d,e\nTIMESTAMP,RECORD,level,flow,site,s2,s3,s4\nTS,RN,,,,,,\n"
        ",,Smp,Smp,Smp,Smp,Smp,Smp\n" + format_rows("{time},{record},{level},{flow},x,y,z,w")
    ),
    "labview": LABVIEW_HEADER + format_rows(LABVIEW_ROW),
    "labview without times": LABVIEW_HEADER + format_rows("\t{level}\t{flow}"),
    "labview, two segments": (
        LABVIEW_HEADER + format_rows(LABVIEW_ROW, 0, 20) + "\t\t\n" + LABVIEW_SEGMENT
    )
    + format_rows(LABVIEW_ROW, 20),
    "hobo": '"Plot Title: creek"\n"#","Date Time, GMT-07:00","level","flow"\n'
    + format_rows("{record},{time},{level},{flow}"),
    "channel table": (
        "Name:,Data Instr\nChannel,Name,Function,Range,Gain\n"
        + "".join(f"10{index},probe,Temp (Type K),0.1,1\n" for index in range(8))
        + "Scan Control:,Start Action:,Immediately\nScan,Time,level,flow\n"
        + format_rows("{record},{time},{level},{flow}")
    ),
    "names above a second row of names": (
        "Model,GL840\nSampling,1s\nData\nNumber,Date&Time,level,flow\nNO.,Time,degC,degC\n"
        + format_rows("{record},{time},{level},{flow}")
    ),
    "location block": "latitude,longitude,elevation\n52.5,13.4,38.0\n\ntime,level,flow\n" + ROWS,
    "adjacent location block": "Source,Latitude,Longitude\nNSRDB,39.7,-105.2\ntime,level,flow\n"
    + ROWS,
    "groups, names and units": "[Data]\nSys,Gas,Gas\ntime,level,flow\n,µmol mol⁻¹,kPa\n" + ROWS,
    "numbers below the names": "time,level,flow\nHeight,10,20\nSerial,1234,5678\n" + ROWS,
    "five rows below the names": "time,level,flow\nts,m,l/s\n,Avg,Avg\n,real,real\n-,-,-\n" + ROWS,
    "long preamble": "".join(f"setting {index}: on\n" for index in range(300))
    + "time;level;flow\n"
    + format_rows("{time};{level};{flow}"),
    "long numeric preamble": "".join(f"gain {index},{index}.5\n" for index in range(150))
    + "\ntime,level,flow\n"
    + ROWS,
    "usgs": "# retrieved, today\n#\nagency\tdatetime\tlevel\tflow\n5s\t20d\t14n\t14n\n"
    + format_rows("USGS\t{time}\t{level}\t{flow}"),
    "oscilloscope": "X,level,flow,Start,Increment,\nSequence,Volt,Volt,-6.0e-03,1.0e-05\n"
    + format_rows("{record},{level},{flow},"),
    **{
        f"units {units}": f"time,level,flow\n{units}\n{ROWS}"
        for units in ("-,-,-", "---,---,---", ",-,-", "UTC,-,-", "-,°C,-", "[-],[-],[-]", "=,=,=")
    },
    "units that are not known": "X_Value,level,flow\nm,degree_C,PSU\n"
    + format_rows("{elapsed},{level},{flow}"),
    "commented types": "time,level,flow\n#,0,1\n#,real,real\n"
    + format_rows("{elapsed},{level},{flow}"),
    "psql": " time | level | flow\n------+-------+-----\n"
    + format_rows(" {time} | {level} | {flow}")
    + "(30 rows)\n",
    "dashes without times": "level,flow\n-,-\n" + format_rows("{level},{flow}"),
}


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_names_and_rows_are_found(text):
    table = read_table(text.encode())
    assert table.frame["level"].tolist() == LEVELS
    channels = guess_series_roles(table).channels
    assert [name for name in channels if name != "X_Value"] == ["level", "flow"]
    pinned = {guess.option: guess.value for guess in table.guesses}
    assert read_table(text.encode(), **pinned).cells.equals(table.cells)


def test_header_blocks_in_a_workbook():
    rows = [line.split(",") for line in FILES["adjacent location block"].splitlines()]
    assert read_table(make_workbook(data=rows)).frame["level"].tolist() == LEVELS


def test_a_file_without_a_header_keeps_its_rows_once_the_guess_is_pinned():
    data = f"Boiler 2\n{ROWS}".encode()
    assert read_table(data).frame["column 2"].tolist() == LEVELS
    assert read_table(data, header_row=0).frame["column 2"].tolist() == LEVELS


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(
    st.lists(st.sampled_from(["ERR", "offline", "", "-", "unavailable", "2.5"]), max_size=12),
    st.sampled_from(["2024-01-31 09:{:02}:00", "{}", "pump {}"]),
)
def test_leading_rows_with_words_for_values_are_data(words, key):
    values = [*words, *LEVELS]
    text = "".join(f"{key.format(index)},{value}\n" for index, value in enumerate(values))
    table = read_table(f"key,level\n{text}".encode())
    assert (table.header, len(table.frame)) == (["key", "level"], len(values))


@pytest.mark.parametrize(("alphabet", "width"), [("bcfnpwx", 8), ("yn?", 16), ("ab", 2), ("xo", 9)])
def test_a_table_of_letters_keeps_every_row(alphabet, width):
    cells = np.random.default_rng(0).choice(list(alphabet), (200, width))
    frame = pd.DataFrame(cells).add_prefix("vote_")
    assert (read_table(frame.to_csv(index=False, header=False).encode()).cells == cells).all(
        axis=None
    )
    assert read_table(frame.to_csv(index=False).encode()).cells.equals(frame)
    titled = "Votes\n" * (width > 2) + frame.to_csv(index=False, header=False)
    assert len(read_table(titled.encode()).frame) == 200


def test_the_reader_asks_if_no_cell_tells_names_from_data():
    data = "".join(f"{letter}lpha,{letter}eta\n" for letter in "bcdfghjklmnpq").encode()
    with pytest.raises(AmbiguousInput) as raised:
        read_table(data)
    assert (raised.value.option, raised.value.choices) == ("header_row", ("1", "0"))
    assert len(read_table(data, header_row=0).frame) == 13
