"""Encode and decode in C."""

import ujson

assert ujson.dumps({"a": [1, 2.5, None, "é"]}) == '{"a":[1,2.5,null,"\\u00e9"]}'
assert ujson.loads('{"a":[1e3,true]}') == {"a": [1000.0, True]}
