import json
import random

from random_json import random_value

from upcanary.report.json import dumps


def test_a_report_is_spelled_as_the_standard_library_spells_it():
    rng = random.Random(1)
    for value in [["\ud800", 2**70], "".join(map(chr, range(0x3000))), *(random_value(rng) for _ in range(500))]:
        assert dumps(value) == json.dumps(value, indent=2) + "\n"
