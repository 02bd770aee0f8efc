"""The words that tool names and descriptions are made of. A word that is in no list is no evidence either way."""

from upcanary.support.words import word_set

# Commands of key-value stores, which their servers also use as tool names.
STORE_READS = word_set("""
    get mget hget hmget hgetall hkeys hvals hlen hexists lrange llen lindex smembers sismember scard zrange zrevrange
    zrangebyscore zscore zcard zrank xrange xrevrange xlen hscan sscan zscan strlen ttl pttl dbsize exists ping
""")
STORE_WRITES = word_set("""
    mset msetnx hset hmset hsetnx setex psetex setnx setrange setbit getset getex incr incrby incrbyfloat decr decrby
    hincrby lpush rpush lset linsert lmove sadd smove zadd zincrby xadd xack xclaim xreadgroup pfadd geoadd pexpire
    expireat bgsave bgrewriteaof replicaof slaveof evalsha fcall swapdb
""")
STORE_DELETES = word_set("""
    del hdel xdel getdel lrem srem zrem lpop rpop blpop brpop spop zpopmin zpopmax ltrim xtrim flushall flushdb
""")

# After one of these, words are what is read: get_commit.
READ_VERBS = STORE_READS | word_set("""
    get fetch find describe retrieve inspect explain compare calculate enumerate discover explore examine recommend
    grep glob ls cat whoami echo peek tail stat scrape locate
""")
# Reads that also name things, which a later verb may act on: list_push, search_index_build.
READ_VERBS_OR_NOUNS = word_set("""
    list read search query show view lookup count diff preview check validate aggregate screenshot
""")
READS = READ_VERBS | READ_VERBS_OR_NOUNS
# A name that ends in one of these and has no verb asks for it: server_status.
READ_NOUNS = word_set("""
    status info information stats statistics history tree details detail metadata schema logs help version health
    summary overview usage metrics docs documentation capabilities size
""")
# Reads only as the first word of a description.
TELLS = word_set("""
    return display report provide give tell look analyze analyse identify suggest compute estimate summarize print
    determine detect measure differentiate tokenize geocode outline predict forecast infer derive diagnose
    spell-check spellcheck
""")
# As that first word, these compute if their object is a value that the call gives.
TRANSFORMS = word_set("""
    convert format pretty-print prettify minify encode decode escape unescape parse extract sort reverse hash subtract
    multiply divide sum round factor factorize simplify normalize slugify capitalize translate transliterate classify
    filter split resolve test match solve
""")

_ALWAYS_DESTROY = STORE_DELETES | word_set("""
    delete remove destroy purge erase wipe truncate prune kill terminate uninstall revoke discard evict expunge rm
    rmdir unlink reset clear flush overwrite teardown deprovision decommission shred nuke forget cleanup shutdown
    drain deregister unregister dequeue pop drop
""")
DESTROYS = _ALWAYS_DESTROY | word_set("trash clean close cancel abort revert rollback ban kick void expire empty")

# Mutating wherever they stand.
ALWAYS_WRITES = (
    _ALWAYS_DESTROY
    | STORE_WRITES
    | word_set("""
    create add insert update upsert write edit modify alter replace rename move append prepend put set unset save
    send submit publish unpublish upload install enable disable activate deactivate toggle assign unassign attach
    detach approve reject accept decline dismiss acknowledge ack apply restart reboot resume suspend subscribe
    unsubscribe register unlock lock acquire mark unmark navigate click hover resize execute exec eval evaluate
    invoke mutate rebuild reindex regenerate recreate reopen rerun retry resend reload refresh restore rotate renew
    increment decrement enqueue consume persist mkdir mv cp chmod chown initialize initialise init configure reorder
    reassign reschedule redeploy undo redo unarchive undelete unblock unban unfollow unpin unstar unmute unshare
    ensure provision promote demote withdraw redeem disconnect ingest memorize remember manage vacuum cordon
    uncordon buy sell pay cancel close abort revert fix repair login logout signin signout signup checkin
    unapprove unprotect unlabel
""")
    | {"git fetch"}
)

# Mutating where a verb stands, and otherwise a thing that is read: run_tests, but get_run.
WRITES = (
    ALWAYS_WRITES
    | DESTROYS
    | word_set("""
    run start stop pause launch spawn trigger dispatch schedule deploy build compile commit push pull merge rebase
    checkout stash stage unstage fork clone copy duplicate import export download dump sync synchronize backup
    migrate upgrade downgrade scale patch post reply forward notify broadcast announce invite share grant deny block
    mute follow like unlike react vote upvote downvote star pin archive open select switch focus scroll drag press
    type fill swipe tap go goto visit back emulate simulate handle new make change adjust convert transform
    transition complete finish finalize end confirm sign authorize authenticate connect join leave enter exit quit
    mount unmount bind unbind link associate disassociate allocate reserve book purchase charge refund transfer
    deposit swap trade mint burn stake place capture store record track load unload seed populate play skip seek
    turn speak say call dial ask tell prompt train crawl index compress decompress zip unzip gzip gunzip extract
    split combine concat compact optimize rearrange shuffle sort reverse trim crop draw paint paste cut hide
    expose escalate snooze claim release abandon amend bump touch wake enroll emit inject interact kickoff
    manipulate override raise reconcile recover resolve respond rollout scaffold setup squash taint throttle
    use watch unwatch listen increase decrease extend shrink freeze unfreeze flag bookmark favorite rate tweet
    retweet repost compose draft annotate highlight moderate remind invalidate reinstall reconnect recalculate
    recompute rewrite revise reformat relocate replicate resync retire seal unseal encrypt decrypt define declare
    establish initiate instantiate begin bootstrap power boot hibernate arm disarm control operate process
    perform do cache collect fulfill ship settle cherry uncheck checkoff tick give gift donate prepare
    protect dedupe deduplicate rewind shift clip feedback exercise mock reveal rescan replay bundle assemble
    correct enrich refine refactor tidy tune wrap inform offer bid nudge poke prime warm into advance lease receive
    jump borrow
""")
)
# Verbs that label a group of tools when `get` follows: build_get_log.
THINGS = word_set("""
    build release commit backup cache store index schedule stash trigger transfer refund charge record book link post
    process draft bookmark invite track flag run type
""")
# Nearly always things, so they mutate only where nothing else fits: comment_on_issue, find_and_label.
RARE_VERBS = word_set("comment label tag order issue log email message text review request file note alert format")
# These compute as often as they change something, so in front of a name they leave the matter to other evidence.
UNDECIDED = word_set("convert resolve extract ask sort reverse transform generate compute render report take")

VERBS = READS | TELLS | TRANSFORMS | WRITES | RARE_VERBS | UNDECIDED

PREPARATIONS = word_set("set use select switch open connect login navigate load init initialize activate")

CONJUNCTIONS = word_set("and or then n plus also")
PREPOSITIONS = word_set("""
    for in on at from with within without of to by as given like via using across inside all about
""")
RUNNERS = word_set("run execute exec perform do")
QUERIES = word_set("query queries sql search select")
LANGUAGES = word_set("sql cypher soql cql ddl dml tsql mysql postgres postgresql sqlite")
OUTPUTS = word_set("output out save dest destination export download write dump")

# Neighbours that count as one other word. None stands for a thing that is no verb.
PHRASES: dict[tuple[str, str], str | None] = {
    ("look", "up"): "lookup",
    ("health", "check"): "health",
    ("git", "fetch"): "git fetch",
    ("select", "query"): "query",
    ("count", "up"): "increment",
    ("count", "down"): "decrement",
    ("check", "in"): "checkin",
    ("check", "out"): "checkout",
    ("check", "off"): "checkoff",
    ("log", "in"): "login",
    ("log", "out"): "logout",
    ("shut", "down"): "shutdown",
    ("tear", "down"): "teardown",
    ("roll", "back"): "rollback",
    ("as", "read"): "mark",
    ("to", "file"): "save",
    ("to", "disk"): "save",
    **{("check", thing): "tick" for thing in ("box", "checkbox", "item", "task", "todo", "element")},
    **{("show", thing): "open" for thing in ("notification", "dialog", "toast", "window", "alert", "message")},
    **{(verb, thing): None for verb in ("pull", "merge", "change") for thing in ("request", "requests")},
    **{(kind, "set"): None for kind in ("data", "rule", "replica", "change", "result", "record", "stateful")},
    **{(kind, "update"): None for kind in ("last", "latest")},
    ("open", "api"): None,
    **{(kind, "store"): None for kind in ("app", "data", "vector", "value")},
}
