# Bugs in released packages, each from a public report. The scripts are model-written, and `line` is
# model-labelled: a pattern for the source of a right line. A case with no `line` is a control.
- name: sqlparse-first-use
  packages: [sqlparse==0.4.4]
  line: _default_ins?tance|self\._SQL_REGEX = |self\._keywords
  code: |
    from concurrent.futures import ThreadPoolExecutor
    import sqlparse
    def shout(table):
        assert sqlparse.format(f"select 1 from {table}", keyword_case="upper").startswith("SELECT")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(shout, ["a1", "b1", "c1", "d1"]))
- name: cachetools-lru
  packages: [cachetools==4.2.4]
  line: self\.(__order|__data|__size|__currsize|pop)|self\[key\]|cache_(set|del|get)item|__update
  code: |
    from concurrent.futures import ThreadPoolExecutor
    import cachetools
    double = cachetools.cached(cachetools.LRUCache(4))(lambda n: 2 * n)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda start: [double(n) for n in range(start, start + 12)], [0, 50, 99]))
- name: pandas-index-table
  python: "3.7"
  packages: [pandas==0.25.3, numpy==1.16.3]
  line: is_unique
  code: |
    import threading
    import pandas as pd
    index = pd.DatetimeIndex(pd.date_range("2015-01-01", periods=20000, freq="min").values)
    def check():
        assert index.is_unique
    for _ in range(2):
        threading.Thread(target=check).start()
- name: tempora-year
  packages: [tempora==5.1.0]
  line: now\(\)
  code: |
    import doctest, tempora
    (test,) = doctest.DocTestFinder().find(tempora.parse_timedelta)
    assert not doctest.DocTestRunner().run(test).failed
- name: parsedatetime-next-month
  packages: [parsedatetime==2.6]
  line: now\(\)|localtime
  code: |
    import datetime, parsedatetime
    today = datetime.datetime.now()
    calendar = parsedatetime.Calendar()
    start = (today + datetime.timedelta(days=1)).replace(hour=9)
    expected = calendar.inc(start, year=1) if start.day != 29 else start.replace(year=start.year + 1)
    assert calendar.parse("next year", start.timetuple())[0][0] == expected.year
- name: dateutil-tzical
  python: "3.8"
  packages: [python-dateutil==2.6.1]
  line: _cachedate|_cachecomp
  code: |
    import datetime, io
    from concurrent.futures import ThreadPoolExecutor
    from dateutil import tz
    part = "BEGIN:{0}\nDTSTART:1990{1}01T020000\nRRULE:FREQ=YEARLY\nTZOFFSETFROM:{2}\nTZOFFSETTO:{3}\nEND:{0}\n"
    parts = part.format("STANDARD", "11", "+0200", "+0100") + part.format("DAYLIGHT", "04", "+0100", "+0200")
    zone = tz.tzical(io.StringIO(f"BEGIN:VTIMEZONE\nTZID:Here\n{parts}END:VTIMEZONE")).get()
    def check(month):
        for day in (1, 2, 2, 1, 3):
            hours = datetime.datetime(1995, month, day, 12, tzinfo=zone).utcoffset().seconds // 3600
            assert hours == (1 if month == 1 else 2)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, [1, 7, 1]))
- name: pyparsing-arity
  packages: [pyparsing==2.4.7]
  line: limit\[0\]|foundArity
  code: |
    from concurrent.futures import ThreadPoolExecutor
    import pyparsing
    number = pyparsing.Word(pyparsing.nums).setParseAction(lambda tokens: int(tokens[0]))
    with ThreadPoolExecutor(3) as pool:
        assert [each[0] for each in pool.map(number.parseString, "123")] == [1, 2, 3]
- name: botocore-components
  python: "3.8"
  packages: [botocore==1.20.0]
  line: _deferred|factory\(\)
  code: |
    import threading
    import botocore.session
    session = botocore.session.get_session()
    for _ in range(3):
        threading.Thread(target=session.get_component, args=("credential_provider",)).start()
- name: langdetect-first-use
  packages: [langdetect==1.0.9]
  line: _factory
  code: |
    import threading
    import langdetect
    for delay in (0, 0.4):
        threading.Timer(delay, langdetect.detect, ["The weather is fine in the north today."]).start()
- name: luqum-shared-parser
  packages: [luqum==0.11.0]
  line: lexer|lexpos|lexdata|get_token|statestack|symstack
  code: |
    from concurrent.futures import ThreadPoolExecutor
    from luqum.parser import parser
    queries = ["colour:red AND size:large", "(fox OR dog) AND NOT cat", "price:[1 TO 5]"]
    with ThreadPoolExecutor(3) as pool:
        assert list(map(str, pool.map(parser.parse, queries))) == queries
- name: jsonschema-scopes
  packages: [jsonschema==3.2.0, setuptools]
  line: scope|resolv
  code: |
    from concurrent.futures import ThreadPoolExecutor
    import jsonschema
    inner = {"$id": "file:///inner", "definitions": {"n": {"type": "integer"}}, "items": {"$ref": "#/definitions/n"}}
    outer = {"definitions": {"s": {"type": "string"}}, "properties": {"a": {"$ref": "#/definitions/s"}, "b": {"$ref": "file:///inner"}}}
    resolver = jsonschema.RefResolver.from_schema(outer, store={"file:///inner": inner})
    validator = jsonschema.Draft7Validator(outer, resolver=resolver)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(validator.validate, [{"a": "x", "b": []}] * 3))
- name: zipfile-shared-reads
  python: "3.8"
  line: _pos|\.tell\(|\.seek\(|_file\.
  code: |
    import io, zipfile
    from concurrent.futures import ThreadPoolExecutor
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name in "abc":
            archive.writestr(name, name * 500)
    archive = zipfile.ZipFile(data)
    def read_twice(name):
        with archive.open(name) as file:
            assert (file.read(), file.seek(0), file.read())[2] == name.encode() * 500
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(read_twice, "abc"))
- name: langdetect-draws
  packages: [langdetect==1.0.9]
  line: self\.random\.
  code: |
    import langdetect
    assert langdetect.detect("Open a ticket") == "en"
- name: faker-birthday
  python: "3.8"
  packages: [Faker==4.0.1]
  line: now\(
  code: |
    import faker
    print(faker.Faker().date_of_birth(minimum_age=18))
- name: dateutil-short-month
  python: "3.8"
  packages: [python-dateutil==2.4.2]
  line: now\(
  code: |
    import dateutil.parser
    assert dateutil.parser.parse("February 2015").month == 2
- name: marshmallow-field-order
  python: "3.8"
  packages: [marshmallow==3.14.1]
  line: field_names
  code: |
    import marshmallow
    class Point(marshmallow.Schema):
        x = marshmallow.fields.Int()
        y = marshmallow.fields.Int()
    assert list(Point().dump({"x": 1, "y": 2})) == ["x", "y"]
- name: pytz-first-lookup
  report: https://github.com/stub42/pytz/issues/95
  packages: [pytz==2022.7]
  line: _all_timezones_unchecked|_all_timezones_lower_to_standard
  code: |
    from concurrent.futures import ThreadPoolExecutor
    import pytz
    names = ["Europe/Oslo", "Asia/Tokyo", "America/Lima"]
    with ThreadPoolExecutor(3) as pool:
        assert [each.zone for each in pool.map(pytz.timezone, names)] == names
- name: importlib-lazy-module
  report: https://github.com/python/cpython/issues/114763
  line: self\.__class__ = |loader\.exec_module\(self\)|attrs_(then|now|updated)|self\.__spec__
  code: |
    import importlib.util, sys
    from concurrent.futures import ThreadPoolExecutor
    spec = importlib.util.find_spec("colorsys")
    spec.loader = importlib.util.LazyLoader(spec.loader)
    colorsys = sys.modules["colorsys"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(colorsys)
    def brightest(count):
        pixels = sorted((n * 37 % 256, n * 11 % 256, n % 256) for n in range(count))
        return colorsys.rgb_to_hsv(*pixels[-1])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(brightest, [10, 80000]))
- name: mistletoe-token-list
  report: https://github.com/miyuchina/mistletoe/issues/210
  packages: [mistletoe==1.2.1]
  line: _token_types|remove_token\(|reset_tokens\(
  code: |
    from concurrent.futures import ThreadPoolExecutor
    from mistletoe import Document
    from mistletoe.markdown_renderer import MarkdownRenderer
    def tidy(text):
        with MarkdownRenderer() as renderer:
            return renderer.render(Document(text))
    notes = ["Buy milk.\n", "Call the bank.\n", "Water the plants.\n"]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(tidy, notes)) == notes
- name: rsa-blinding
  report: https://github.com/sybrenstuvel/python-rsa/issues/173
  packages: [rsa==4.7]
  line: blindfac|_update_blinding_factor\(|self\.(un)?blind\(
  code: |
    from concurrent.futures import ThreadPoolExecutor
    import rsa
    p, q, e = 2**255 - 19, 2**127 - 1, 65537
    private = rsa.PrivateKey(p * q, e, pow(e, -1, (p - 1) * (q - 1)), p, q)
    public = rsa.PublicKey(p * q, e)
    def sign(message):
        rsa.verify(message, rsa.sign(message, private, "SHA-1"), public)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(sign, [b"one", b"two", b"three"]))
- name: apipkg-lazy-attribute
  report: https://github.com/pytest-dev/apipkg/pull/25
  packages: [apipkg==1.5]
  line: __map__|setattr\(self, name, result\)|importobj\(modpath, attrname\)|def __makeattr
  code: |
    from concurrent.futures import ThreadPoolExecutor
    import apipkg
    apipkg.initpkg("toolbox", {"join": "posixpath:join"})
    import toolbox
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda name: toolbox.join("logs", name), "abc")) == ["logs/a", "logs/b", "logs/c"]
- name: markdown-shared-instance
  report: https://github.com/Python-Markdown/markdown/issues/812
  packages: [Markdown==3.3.7]
  line: self\.(ancestors|stashed_nodes|parent_map|root|lines)\b|\.state\.(set|reset|isstate)\(
  code: |
    from concurrent.futures import ThreadPoolExecutor
    import markdown
    converter = markdown.Markdown()
    def render(word):
        assert converter.convert(f"Say *{word}* now") == f"<p>Say <em>{word}</em> now</p>"
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(render, ["yes", "no", "maybe"]))
- name: asyncio-wait-for-cancel
  report: https://github.com/python/cpython/issues/86296
  line: if fut\.done\(\)|return fut\.result\(\)|await waiter|wait_for\(|job\.cancel\(
  code: |
    import asyncio, hashlib, os
    async def derive_key():
        work = asyncio.to_thread(hashlib.pbkdf2_hmac, "sha256", b"secret", b"salt", 30000)
        return await asyncio.wait_for(work, 5)
    async def main():
        job = asyncio.create_task(derive_key())
        known = [await asyncio.to_thread(os.path.exists, path) for path in ("/no/account", "/no/guest")]
        if not any(known) and job.cancel():
            await asyncio.wait([job])
            assert job.cancelled()
    asyncio.run(main())
- name: lark-ambiguous-parse
  report: https://github.com/lark-parser/lark/issues/1434
  packages: [lark==1.1.9]
  line: init_ptrs|expand_rule\(rule\.origin\)|self\.predictions\[
  code: |
    from lark import Lark
    parser = Lark("""
        start: piece+
        ?piece: item repeat?
        repeat: "*" | "+" | "?"
        ?item: ANY | literal
        literal: /[ -~]/
        ANY: "."
    """)
    tree = parser.parse("x.+")
    assert len(tree.children) == 3, tree  # the parse that most runs give
- name: polyfactory-dict-length
  report: https://github.com/litestar-org/polyfactory/issues/362
  packages: [polyfactory==2.9.0, Faker==19.6.2]
  line: random_int\(|\.randrange\(|pyint|get_field_value\(key_field_meta|container\[key\]
  code: |
    from dataclasses import dataclass
    from typing import Dict
    from polyfactory.factories import DataclassFactory
    @dataclass
    class Stock:
        counts: Dict[int, int]
    class StockFactory(DataclassFactory[Stock]):
        __model__ = Stock
        __randomize_collection_length__ = True
        __min_collection_length__ = __max_collection_length__ = 20
    assert len(StockFactory.build().counts) == 20
- name: timestring-leap-day
  report: https://github.com/codecov/timestring/issues/39
  packages: [timestring==1.6.4]
  line: time\.localtime\(\)|new_date\.replace\(year=year\)
  code: |
    import timestring
    day = timestring.Date("March 12, 2019")
    assert (day.year, day.month, day.day) == (2019, 3, 12)
- name: locked-cache
  packages: [cachetools==4.2.4]
  code: |
    import threading
    from concurrent.futures import ThreadPoolExecutor
    import cachetools
    double = cachetools.cached(cachetools.LRUCache(4), lock=threading.Lock())(lambda n: 2 * n)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda start: [double(n) for n in range(start, start + 12)], [0, 50, 99]))
- name: locked-closure
  python: "3.8"
  code: |
    import threading
    def main():
        count, lock = 0, threading.Lock()
        def add():
            nonlocal count
            for _ in range(2000):
                with lock:
                    count += 1
        threads = [threading.Thread(target=add) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        assert count == 8000
    main()
- name: urandom-in-threads
  code: |
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(3) as pool, open("/dev/urandom", "rb", 0) as noise:
        assert min(pool.map(lambda n: noise.read(1)[0], range(3))) > 30
