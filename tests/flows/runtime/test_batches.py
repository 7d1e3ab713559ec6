from flows.runtime.batches import MAX_BATCH_FILES, MAX_CORES, open_worker_pool
from signals.io.locations import FileInfo
from signals.logs.discovery.source import LogFile


def test_results_are_ordered_and_read_ahead_is_bounded(tmp_path):
    submitted, results = [], []
    with open_worker_pool(5000, "builtins") as pool:
        batches = (
            submitted.append(batch) or batch
            for batch in pool.batched(range(5000), lambda _: LogFile(tmp_path, ""))
        )
        for finished_count, result in enumerate(pool.map(list, batches)):
            assert len(submitted) - finished_count <= 4 * MAX_CORES + 1
            results += result
    assert results == list(range(5000))


def test_a_large_file_ends_its_batch(tmp_path):
    large = LogFile(tmp_path, "large", info=FileInfo(tmp_path, size=10**8))
    logs = [large, large, *[LogFile(tmp_path, "small")] * 10_000]
    with open_worker_pool(0, "builtins") as pool:
        sizes = [len(batch) for batch in pool.batched(logs, lambda log: log)]
    assert sizes[:3] == [1, 1, MAX_BATCH_FILES]
    assert sizes[2:] == sorted(sizes[2:], reverse=True)
    assert sizes[-2] == MAX_BATCH_FILES // 8
