"""redis_py.py PORT [TOKEN]: redis-py with its default options."""

import sys

import redis


def copy_by_dump(bloom, source, target):
    iterator, data = bloom.scandump(source, 0)
    while iterator != 0:
        assert bloom.loadchunk(target, iterator, data)
        iterator, data = bloom.scandump(source, iterator)


def use_cuckoo(client, **options):
    cuckoo = client.cf()
    assert cuckoo.create("stock", 1000)
    assert cuckoo.create("tuned", 1000, expansion=2, bucket_size=4, max_iterations=50)
    assert cuckoo.add("stock", "nut") == 1
    assert cuckoo.addnx("stock", "nut") == 0
    assert cuckoo.insert("stock", ["nut", "bolt"]) == [1, 1]
    assert cuckoo.insertnx("stock", ["bolt", "pin", "pin"], capacity=50) == [0, 1, 0]
    assert cuckoo.count("stock", "nut") == 2
    assert cuckoo.delete("stock", "bolt") == 1
    assert cuckoo.exists("stock", "bolt") == 0
    assert cuckoo.mexists("stock", "nut", "bolt") == [1, 0]
    if not options:
        info = cuckoo.info("stock")
        assert (info.bucketNum, info.insertedNum) == (512, 3)
    assert client.memory_usage("stock") > 0
    assert sorted(client.keys()) == [b"stock", b"tuned"]
    assert client.flushdb()
    assert client.keys() == []


def use(**options):
    token = sys.argv[2] if len(sys.argv) > 2 else None
    client = redis.Redis("127.0.0.1", int(sys.argv[1]), password=token, **options)
    bloom = client.bf()
    assert client.ping()
    assert bloom.create("users", 1e-6, 1000)
    assert bloom.add("users", b"\x00\xff\r\n") == 1
    assert bloom.madd("users", "ann", "bob", "ann") == [1, 1, 0]
    assert bloom.mexists("users", "ann", "eve", b"\x00\xff\r\n") == [1, 0, 1]
    assert bloom.exists("nobody", "ann") == 0
    assert bloom.insert("more", ["x"], capacity=50, error=0.001) == [1]
    if not options:
        info = bloom.info("users")
        assert (info.capacity, info.insertedNum) == (1000, 3)

    # It sends all of a pipeline before it reads a reply.
    for transaction in (True, False):
        pipeline = client.pipeline(transaction=transaction)
        for number in range(1000):
            pipeline.execute_command("BF.ADD", "users", f"{transaction}{number}")
        pipeline.execute_command("BF.EXISTS", "users", f"{transaction}999")
        assert pipeline.execute() == [1] * 1001

    copy_by_dump(bloom, "users", "copy")
    assert bloom.mexists("copy", "ann", "eve", "True999") == [1, 0, 1]
    assert client.delete("copy") == 1

    assert client.expire("users", 1000)
    assert 0 < client.ttl("users") <= 1000
    assert sorted(client.scan_iter()) == [b"more", b"users"]
    assert client.info()["loading"] == 0
    assert client.delete("users", "more", "nobody") == 2
    use_cuckoo(client, **options)
    assert client.quit()


use()
if redis.VERSION >= (5,):
    use(protocol=3)
