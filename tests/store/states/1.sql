BEGIN TRANSACTION;
CREATE TABLE attempts (
        generation INTEGER, unit INTEGER, number INTEGER, body TEXT NOT NULL,
        PRIMARY KEY (generation, unit, number)) WITHOUT ROWID;
INSERT INTO "attempts" VALUES(3,1,1,'{"number":1,"status":"warning","started":1798733955.1793804,"ended":1798733955.25465,"code":4,"reason":"exit 4"}');
INSERT INTO "attempts" VALUES(3,2,1,'{"number":1,"status":"succeeded","started":1798733955.2556405,"ended":1798733955.2556405}');
INSERT INTO "attempts" VALUES(3,4,1,'{"number":1,"status":"succeeded","started":1798733955.2556405,"ended":1798733955.2630825,"code":0}');
INSERT INTO "attempts" VALUES(3,5,1,'{"number":1,"status":"succeeded","started":1798733955.2649772,"ended":1798733955.2717576,"code":0}');
INSERT INTO "attempts" VALUES(3,7,1,'{"number":1,"status":"failed","started":1798733955.2723072,"ended":1798733955.2796102,"code":1,"reason":"exit 1"}');
INSERT INTO "attempts" VALUES(3,7,2,'{"number":2,"status":"failed","started":1798733955.2802641,"ended":1798733955.2870688,"code":1,"reason":"exit 1"}');
INSERT INTO "attempts" VALUES(3,8,1,'{"number":1,"status":"succeeded","started":1798733955.2876513,"ended":1798733955.292402}');
INSERT INTO "attempts" VALUES(14,1,1,'{"number":1,"status":"succeeded","started":1798733955.3103197,"ended":1798733955.3192255,"code":0}');
INSERT INTO "attempts" VALUES(14,2,1,'{"number":1,"status":"failed","started":1798733955.3200274,"ended":1798733955.3294213,"code":1,"reason":"exit 1"}');
CREATE TABLE audit (
        id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, jobnet TEXT NOT NULL,
        request TEXT UNIQUE, outcome TEXT, body TEXT NOT NULL);
INSERT INTO "audit" VALUES(1,1.79873395518011593811e+09,'flow','c20e087bceaf9a30fcfdba11b148ba94','{"message":"flow@1","jobnet":"flow","generation":1}','{"time":1798733955.180116,"user":"root","action":"start","target":"flow@1","detail":"params={''REGION'': ''west''}","note":""}');
INSERT INTO "audit" VALUES(2,1.79873395531088209149e+09,'orders','d011ae22000e35f3e1eed825f6566fef','{"message":"orders@1","jobnet":"orders","generation":1}','{"time":1798733955.310882,"user":"root","action":"start","target":"orders@1","detail":"","note":""}');
INSERT INTO "audit" VALUES(3,1.79873395550468111042e+09,'payroll','45471ed5c1dae072d6bfa36d34874e75','{"message":"held payroll@1/ok","jobnet":"payroll","generation":1,"unit":"ok"}','{"time":1798733955.504681,"user":"root","action":"hold","target":"payroll@1/ok","detail":"","note":"until the audit"}');
CREATE TABLE definitions (digest TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "definitions" VALUES('c346140fbb8c7533ae06d9ea4a1f3a49','{"units":[{"path":"","kind":{"type":"Nest"}},{"path":"check","kind":{"type":"Job","run":"echo \"N=7\" >> \"$JOBNET_OUTPUT\"; exit 4","cwd":{"text":"/"},"fail_above":125,"warn_above":3,"pools":["db"],"once":true},"timeout":3600.0},{"path":"low","kind":{"type":"Judgment","test":{"type":"CodeTest","subject":"check","numbers":{"op":"in","low":"4","high":"5"}},"then":"order","otherwise":"note"},"after":["check"]},{"path":"order","kind":{"type":"Nest"}},{"path":"order/001","kind":{"type":"Job","run":["test","${N}","=","7"],"cwd":{"text":"/"},"pools":["db"]},"each":{"STORE":"001"}},{"path":"order/\u6771\u4eac","kind":{"type":"Job","run":["test","${N}","=","7"],"cwd":{"text":"/"},"pools":["db"]},"each":{"STORE":"\u6771\u4eac"}},{"path":"note","kind":{"type":"Job","run":"true","cwd":{"text":"/"},"pools":["db"],"on":"etl"}},{"path":"entry","kind":{"type":"Job","run":"[ \"$JOBNET_ATTEMPT\" -gt 2 ]","cwd":{"text":"/"},"retry":{"count":1,"delay":0.0},"pools":["db"]},"after":["low"]},{"path":"page","kind":{"type":"SendEvent","id":"100","message":"${REGION}"},"recovers":["entry"],"recovery":true},{"path":"last","kind":{"type":"EventJob","source":{"type":"Interval","seconds":0.01}},"after":["entry"]}],"params":{"REGION":"east"},"timing":{"timezone":"UTC","calendar":{}}}');
INSERT INTO "definitions" VALUES('12218d75cfcda7eef85af67371cc5cba','{"units":[{"path":"","kind":{"type":"Nest"}},{"path":"load","kind":{"type":"Job","run":"true"}}],"params":{"WHAT":""},"timing":{"timezone":"UTC","calendar":{}},"start":{"events":{"go":{"type":"EventJob","source":{"type":"Events","ids":["100"]},"passes":{"WHAT":"message"}},"file":{"type":"EventJob","source":{"type":"Files","path":{"text":"/nonexistent/*.csv"}}}}}}');
INSERT INTO "definitions" VALUES('a984830c7aaebf36d34f2b6342d76484','{"units":[{"path":"","kind":{"type":"Nest","chain":true}},{"path":"take","kind":{"type":"Job","run":"echo \"ORDER=4711\" >> \"$JOBNET_OUTPUT\"","cwd":{"text":"/"}},"route":{"next":"ship","on_code":[[3,9,"done"]]}},{"path":"ship","kind":{"type":"Job","run":"[ \"$SCHEDULE_RESTARTING$ORDER\" = 14711 ]","cwd":{"text":"/"}},"route":{"next":"done","suspend":true}},{"path":"done","kind":{"type":"End","status":"succeeded"}}],"timing":{"timezone":"UTC","calendar":{}}}');
INSERT INTO "definitions" VALUES('77b195308bd01b589efa2264ff203f64','{"units":[{"path":"","kind":{"type":"Nest"},"deadline":{"seconds":21600}},{"path":"ok","kind":{"type":"Approval","message":"Pay?","by":["@payroll"]}}],"timing":{"timezone":"Asia/Tokyo","calendar":{"name":"bank","closed_weekdays":[5,6],"closed_yearly":[[12,31]],"closed_dates":["2027-08-13"],"base_day":26,"base_time":{"seconds":21600}},"schedules":[{"at":[{"seconds":91800}],"days":[{"among":"days","nth":25},{"among":"open","nth":-1}],"first":"2999-01-01","if_closed":"before"}]}}');
CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, body TEXT NOT NULL);
INSERT INTO "events" VALUES(1,1.79873395529204106336e+09,'{"id":"100","time":1798733955.292041,"host":"east","message":"west"}');
CREATE TABLE generations (
        id INTEGER PRIMARY KEY, jobnet TEXT NOT NULL, number INTEGER NOT NULL, definition TEXT NOT NULL,
        date TEXT NOT NULL, planned REAL NOT NULL, set_id INTEGER NOT NULL,
        started REAL, ended REAL, problem INTEGER NOT NULL, body TEXT NOT NULL);
INSERT INTO "generations" VALUES(1,'inbox',1,'12218d75cfcda7eef85af67371cc5cba','2026-12-31',1.79873395514948153494e+09,1,NULL,NULL,0,'{"id":1,"jobnet":"inbox","number":1,"definition":"12218d75cfcda7eef85af67371cc5cba","origin":"condition","created":1798733955.1494815,"planned":1798733955.1494815,"date":"2026-12-31","nominal_date":"2026-12-31","timezone":"UTC","set":{"id":1,"first":1},"root":{"status":"monitoring","revision":3,"started":1798733955.1494815},"due":true,"monitor":{}}');
INSERT INTO "generations" VALUES(3,'flow',1,'c346140fbb8c7533ae06d9ea4a1f3a49','2026-12-31',1.79873395517938041692e+09,2,1.79873395517938041692e+09,1.79873395529240202904e+09,1,'{"id":3,"jobnet":"flow","number":1,"definition":"c346140fbb8c7533ae06d9ea4a1f3a49","origin":"hand","created":1798733955.1793804,"planned":1798733955.1793804,"date":"2026-12-31","nominal_date":"2026-12-31","timezone":"UTC","by":"root","params":{"REGION":"west"},"set":{"id":2,"first":3},"root":{"status":"failed","reason":"entry: exit 1","revision":71,"turn":1798733955.1793804,"started":1798733955.1793804,"ended":1798733955.292402},"due":true,"started":1798733955.1793804,"failure":"entry: exit 1"}');
INSERT INTO "generations" VALUES(14,'orders',1,'a984830c7aaebf36d34f2b6342d76484','2026-12-31',1.79873395531031966213e+09,3,1.79873395531031966213e+09,NULL,1,'{"id":14,"jobnet":"orders","number":1,"definition":"a984830c7aaebf36d34f2b6342d76484","origin":"hand","created":1798733955.3103197,"planned":1798733955.3103197,"date":"2026-12-31","nominal_date":"2026-12-31","timezone":"UTC","by":"root","set":{"id":3,"first":14},"root":{"status":"running","revision":30,"turn":1798733955.3103197,"started":1798733955.3103197,"at":2,"moves":2},"due":true,"started":1798733955.3103197,"failure":"ship: exit 1"}');
INSERT INTO "generations" VALUES(18,'payroll',1,'77b195308bd01b589efa2264ff203f64','2999-01-25',32474277000.0,4,NULL,NULL,0,'{"id":18,"jobnet":"payroll","number":1,"definition":"77b195308bd01b589efa2264ff203f64","origin":"schedule","created":1798733955.5025797,"planned":32474277000.0,"date":"2999-01-25","nominal_date":"2999-01-25","timezone":"Asia/Tokyo","scheduled":true,"set":{"id":4,"first":18},"root":{"revision":3},"steered":true}');
CREATE TABLE jobnets (name TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "jobnets" VALUES('flow','{"name":"flow","definition":"c346140fbb8c7533ae06d9ea4a1f3a49","numbers":1}');
INSERT INTO "jobnets" VALUES('inbox','{"name":"inbox","definition":"12218d75cfcda7eef85af67371cc5cba","numbers":1,"watching":{"go":{"source":"Events:","cursor":1,"keys":"744695018c8821d99f724269ed775893","since":1798733955.1494815},"file":{"source":"Files:","cursor":{"pattern":"/nonexistent/*.csv"},"keys":"1a790f56b0bdcb9208ec99b1c4fac5b7","since":1798733955.1494815}}}');
INSERT INTO "jobnets" VALUES('orders','{"name":"orders","definition":"a984830c7aaebf36d34f2b6342d76484","numbers":1}');
INSERT INTO "jobnets" VALUES('payroll','{"name":"payroll","definition":"77b195308bd01b589efa2264ff203f64","numbers":1,"accounted":[[1798733955.1494815,1798733955.1494815]],"planned_by":"77b195308bd01b589efa2264ff203f64"}');
CREATE TABLE marks (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE notices (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL);
INSERT INTO "notices" VALUES(1,'{"word":"failed","target":"flow@1","reason":"entry: exit 1","time":1798733955.2876513,"receiver":{"on":["failed"],"run":"false"},"peers":[{"on":["failed"],"run":"false"}]}');
INSERT INTO "notices" VALUES(2,'{"word":"failed","target":"orders@1","reason":"ship: exit 1","time":1798733955.3299809,"receiver":{"on":["failed"],"run":"false"},"peers":[{"on":["failed"],"run":"false"}]}');
CREATE TABLE pruned (generation INTEGER PRIMARY KEY);
CREATE TABLE shared (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL);
INSERT INTO "shared" VALUES(1,'{"next_id":20,"last_set_id":4,"settings":{"pools":{"db":1},"host_name":"east","timezone":"UTC","notify":[{"on":["failed"],"run":"false"}],"access":{},"hosts":{"db1":{"ssh":"db1"}},"workgroups":{"etl":{"hosts":["db1"]}}},"settings_text":"\nhost_name = \"east\"\npools.db = 1\nnotify = { run = \"false\", on = \"failed\" }\ncalendars.bank = { closed = [\"sat\", \"sun\", \"12-31\", 2027-08-13], base_day = 26, base_time = \"06:00\" }\nhosts.db1.ssh = \"db1\"\nworkgroups.etl.hosts = \"db1\"\n"}');
CREATE TABLE units (
        generation INTEGER, unit INTEGER, body TEXT NOT NULL, PRIMARY KEY (generation, unit)) WITHOUT ROWID;
INSERT INTO "units" VALUES(3,1,'{"status":"warning","reason":"exit 4","code":4,"revision":14,"turn":1798733955.1793804,"started":1798733955.1793804,"ended":1798733955.25465,"attempts":1,"writes":{"N":"7"},"took_effect":true}');
INSERT INTO "units" VALUES(3,2,'{"status":"succeeded","revision":21,"turn":1798733955.2556405,"started":1798733955.2556405,"ended":1798733955.2556405,"attempts":1,"verdict":true}');
INSERT INTO "units" VALUES(3,3,'{"status":"succeeded","revision":45,"turn":1798733955.2556405,"started":1798733955.2556405,"ended":1798733955.2723072}');
INSERT INTO "units" VALUES(3,4,'{"status":"succeeded","code":0,"revision":37,"turn":1798733955.2556405,"started":1798733955.2556405,"ended":1798733955.2630825,"attempts":1}');
INSERT INTO "units" VALUES(3,5,'{"status":"succeeded","code":0,"revision":43,"turn":1798733955.2556405,"started":1798733955.2649772,"ended":1798733955.2717576,"attempts":1}');
INSERT INTO "units" VALUES(3,6,'{"status":"bypassed","reason":"not chosen by low","revision":26,"turn":1798733955.2556405}');
INSERT INTO "units" VALUES(3,7,'{"status":"failed","reason":"exit 1","code":1,"revision":59,"turn":1798733955.2723072,"started":1798733955.2723072,"ended":1798733955.2870688,"attempts":2,"retries":1,"restarting":true}');
INSERT INTO "units" VALUES(3,8,'{"status":"succeeded","revision":68,"turn":1798733955.2876513,"started":1798733955.2876513,"ended":1798733955.292402,"attempts":1}');
INSERT INTO "units" VALUES(3,9,'{"status":"blocked","reason":"entry failed","revision":61}');
INSERT INTO "units" VALUES(14,1,'{"status":"succeeded","code":0,"revision":16,"turn":1798733955.3103197,"started":1798733955.3103197,"ended":1798733955.3192255,"attempts":1,"writes":{"ORDER":"4711"},"visit":1,"visits":1}');
INSERT INTO "units" VALUES(14,2,'{"status":"held","reason":"exit 1","code":1,"revision":28,"turn":1798733955.3200274,"started":1798733955.3200274,"ended":1798733955.3294213,"attempts":1,"hold":{"reason":"suspended: exit 1","group":true},"visit":2,"visits":1,"carried":{"ORDER":"4711"},"suspended":true}');
INSERT INTO "units" VALUES(18,1,'{"revision":2,"hold":{"reason":"held by root, 01-01 01:19"}}');
CREATE TABLE unpaired (id INTEGER PRIMARY KEY, jobnet TEXT NOT NULL, body TEXT NOT NULL);
INSERT INTO "unpaired" VALUES(13,'inbox','{"id":13,"event":"go","occurrence":{"time":1798733955.292041,"information":{"id":"100","host":"east","severity":"notice","message":"west","time":"2026-12-31T16:19:15.292+00:00"}}}');
CREATE UNIQUE INDEX by_number ON generations (jobnet, number);
CREATE INDEX by_date ON generations (jobnet, date);
CREATE INDEX by_plan ON generations (jobnet, planned);
CREATE INDEX by_set ON generations (set_id);
CREATE INDEX started ON generations (jobnet, number) WHERE started IS NOT NULL;
CREATE INDEX active ON generations (id) WHERE ended IS NULL;
CREATE INDEX problems ON generations (jobnet) WHERE problem;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('audit',3);
INSERT INTO "sqlite_sequence" VALUES('notices',2);
INSERT INTO "sqlite_sequence" VALUES('events',1);
COMMIT;
PRAGMA user_version = 1;
