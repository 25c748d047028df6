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
    import os
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(3) as pool:
        assert min(pool.map(lambda n: os.urandom(1)[0], range(3))) > 30
