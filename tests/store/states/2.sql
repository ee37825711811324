BEGIN TRANSACTION;
CREATE TABLE attempts (
    generation INTEGER, unit INTEGER, number INTEGER, body TEXT NOT NULL,
    PRIMARY KEY (generation, unit, number)) WITHOUT ROWID;
INSERT INTO "attempts" VALUES(3,1,1,'{"number":1,"status":"warning","started":1798784325.853631,"ended":1798784325.8703706,"code":4,"reason":"exit 4","context":13,"cpu_seconds":0.001731,"peak_memory":598016}');
INSERT INTO "attempts" VALUES(3,2,1,'{"number":1,"status":"succeeded","started":1798784325.8709917,"ended":1798784325.8709917}');
INSERT INTO "attempts" VALUES(3,4,1,'{"number":1,"status":"succeeded","started":1798784325.8709917,"ended":1798784325.8780363,"code":0,"context":40,"cpu_seconds":0.001285,"peak_memory":319488}');
INSERT INTO "attempts" VALUES(3,5,1,'{"number":1,"status":"succeeded","started":1798784325.8849523,"ended":1798784325.8936596,"code":0,"context":40,"cpu_seconds":0.001008,"peak_memory":311296}');
INSERT INTO "attempts" VALUES(3,7,1,'{"number":1,"status":"failed","started":1798784325.8965755,"ended":1798784325.9021606,"code":1,"reason":"exit 1","context":40,"cpu_seconds":0.001585,"peak_memory":593920}');
INSERT INTO "attempts" VALUES(3,7,2,'{"number":2,"status":"failed","started":1798784325.9023535,"ended":1798784325.9101348,"code":1,"reason":"exit 1","context":69,"cpu_seconds":0.001552,"peak_memory":593920}');
INSERT INTO "attempts" VALUES(3,8,1,'{"number":1,"status":"succeeded","started":1798784325.9103055,"ended":1798784325.9129124}');
INSERT INTO "attempts" VALUES(14,1,1,'{"number":1,"status":"succeeded","started":1798784325.9211895,"ended":1798784325.9270642,"code":0,"context":15,"cpu_seconds":0.001346,"peak_memory":593920}');
INSERT INTO "attempts" VALUES(14,2,1,'{"number":1,"status":"failed","started":1798784325.9294634,"ended":1798784325.937699,"code":1,"reason":"exit 1","context":27,"cpu_seconds":0.001297,"peak_memory":593920}');
INSERT INTO "attempts" VALUES(18,1,1,'{"number":1,"status":"succeeded","started":1798784325.9624965,"ended":1798784325.9706059,"code":0}');
CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, jobnet TEXT NOT NULL,
    request TEXT UNIQUE, outcome TEXT, body TEXT NOT NULL);
INSERT INTO "audit" VALUES(1,1.7987843258536310196e+09,'flow','14476d04e37ac45a923fedb115398d10','{"message":"flow@1","jobnet":"flow","generation":1}','{"time":1798784325.853631,"user":"root","action":"start","target":"flow@1","detail":"REGION=west","note":""}');
INSERT INTO "audit" VALUES(2,1.79878432592118954651e+09,'orders','c96d597c77450f1c0512815a47e4bab8','{"message":"orders@1","jobnet":"orders","generation":1}','{"time":1798784325.9211895,"user":"root","action":"start","target":"orders@1","detail":"","note":""}');
INSERT INTO "audit" VALUES(3,1.79878432596249651911e+09,'rates','90eb168f6e4618140835a190ef0faa11','{"message":"rates@1","jobnet":"rates","generation":1}','{"time":1798784325.9624965,"user":"root","action":"start","target":"rates@1","detail":"","note":""}');
INSERT INTO "audit" VALUES(4,1.79878432614109086992e+09,'payroll','5b7114effb44e27ad5a0fbf424c2ccfc','{"message":"held payroll@1/ok","jobnet":"payroll","generation":1,"unit":"ok"}','{"time":1798784326.1410909,"user":"root","action":"hold","target":"payroll@1/ok","detail":"","note":"until the audit"}');
CREATE TABLE contexts (
    generation INTEGER, serial INTEGER, definition TEXT NOT NULL, is_whole INTEGER NOT NULL,
    body TEXT NOT NULL, PRIMARY KEY (generation, serial)) WITHOUT ROWID;
INSERT INTO "contexts" VALUES(3,13,'23d163c2eae6afe6c6c703cfb216e97f',1,'{"serial":13,"jobnet":"flow","definition":"23d163c2eae6afe6c6c703cfb216e97f","folder":"/srv/jobnets","variables":{"REGION":"west"},"is_whole":true}');
INSERT INTO "contexts" VALUES(3,40,'23d163c2eae6afe6c6c703cfb216e97f',0,'{"serial":40,"jobnet":"flow","definition":"23d163c2eae6afe6c6c703cfb216e97f","folder":"/srv/jobnets","variables":{"N":"7"}}');
INSERT INTO "contexts" VALUES(3,69,'23d163c2eae6afe6c6c703cfb216e97f',0,'{"serial":69,"jobnet":"flow","definition":"23d163c2eae6afe6c6c703cfb216e97f","folder":"/srv/jobnets","variables":{"SCHEDULE_RESTART_COUNT":"1","SCHEDULE_RESTARTING":"1","SCHEDULE_STEP":"0"}}');
INSERT INTO "contexts" VALUES(14,15,'a984830c7aaebf36d34f2b6342d76484',1,'{"serial":15,"jobnet":"orders","definition":"a984830c7aaebf36d34f2b6342d76484","folder":"/srv/jobnets","is_whole":true}');
INSERT INTO "contexts" VALUES(14,27,'a984830c7aaebf36d34f2b6342d76484',0,'{"serial":27,"jobnet":"orders","definition":"a984830c7aaebf36d34f2b6342d76484","folder":"/srv/jobnets","variables":{"ORDER":"4711"}}');
CREATE TABLE cursor_parts (
    name TEXT, number INTEGER, body TEXT NOT NULL, PRIMARY KEY (name, number));
CREATE TABLE definitions (digest TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "definitions" VALUES('23d163c2eae6afe6c6c703cfb216e97f','{"units":[{"path":"","kind":{"type":"Nest"}},{"path":"check","kind":{"type":"Job","run":"echo \"N=7\" >> \"$JOBNET_OUTPUT\"; exit 4","cwd":{"text":"/"},"fail_above":125,"warn_above":3,"pools":{"db":1},"once":true},"timeout":3600.0},{"path":"low","kind":{"type":"Judgment","test":{"type":"CodeTest","subject":"check","numbers":{"op":"in","low":"4","high":"5"}},"then":"order","otherwise":"note"},"after":["check"]},{"path":"order","kind":{"type":"Nest","for_each":{"variable":"STORE","source":{"type":"WrittenList","values":["001","\u6771\u4eac"]}}}},{"path":"order/*","kind":{"type":"Job","run":["test","${N}","=","7"],"cwd":{"text":"/"},"pools":{"db":1}}},{"path":"note","kind":{"type":"Job","run":"true","cwd":{"text":"/"},"pools":{"db":1},"on":"etl"}},{"path":"entry","kind":{"type":"Job","run":"[ \"$JOBNET_ATTEMPT\" -gt 2 ]","cwd":{"text":"/"},"retry":{"count":1,"delay":0.0},"pools":{"db":1}},"after":["low"]},{"path":"page","kind":{"type":"SendEvent","id":"100","message":"${REGION}"},"recovers":["entry"],"recovery":true},{"path":"last","kind":{"type":"EventJob","source":{"type":"Interval","seconds":0.01}},"after":["entry"]}],"params":{"REGION":"east"},"timing":{"timezone":"UTC","calendar":{}}}');
INSERT INTO "definitions" VALUES('12218d75cfcda7eef85af67371cc5cba','{"units":[{"path":"","kind":{"type":"Nest"}},{"path":"load","kind":{"type":"Job","run":"true"}}],"params":{"WHAT":""},"timing":{"timezone":"UTC","calendar":{}},"start":{"events":{"go":{"type":"EventJob","source":{"type":"Events","ids":["100"]},"passes":{"WHAT":"message"}},"file":{"type":"EventJob","source":{"type":"Files","path":{"text":"/nonexistent/*.csv"}}}}}}');
INSERT INTO "definitions" VALUES('e39bde39ea8052d105ee0ea0c1553bd0','{"units":[{"path":"","kind":{"type":"Nest"}},{"path":"came","kind":{"type":"EventJob","source":{"type":"Files","path":{"text":"rates.csv"},"settle":0.0}}}],"timing":{"timezone":"UTC","calendar":{}}}');
INSERT INTO "definitions" VALUES('a984830c7aaebf36d34f2b6342d76484','{"units":[{"path":"","kind":{"type":"Nest","chain":true}},{"path":"take","kind":{"type":"Job","run":"echo \"ORDER=4711\" >> \"$JOBNET_OUTPUT\"","cwd":{"text":"/"}},"route":{"next":"ship","on_code":[[3,9,"done"]]}},{"path":"ship","kind":{"type":"Job","run":"[ \"$SCHEDULE_RESTARTING$ORDER\" = 14711 ]","cwd":{"text":"/"}},"route":{"next":"done","suspend":true}},{"path":"done","kind":{"type":"End","status":"succeeded"}}],"timing":{"timezone":"UTC","calendar":{}}}');
INSERT INTO "definitions" VALUES('77b195308bd01b589efa2264ff203f64','{"units":[{"path":"","kind":{"type":"Nest"},"deadline":{"seconds":21600}},{"path":"ok","kind":{"type":"Approval","message":"Pay?","by":["@payroll"]}}],"timing":{"timezone":"Asia/Tokyo","calendar":{"name":"bank","closed_weekdays":[5,6],"closed_yearly":[[12,31]],"closed_dates":["2027-08-13"],"base_day":26,"base_time":{"seconds":21600}},"schedules":[{"at":[{"seconds":91800}],"days":[{"among":"days","nth":25},{"among":"open","nth":-1}],"first":"2999-01-01","if_closed":"before"}]}}');
CREATE TABLE edition_texts (
    edition INTEGER, digest TEXT, PRIMARY KEY (edition, digest)) WITHOUT ROWID;
INSERT INTO "edition_texts" VALUES(2,'526044995dd7635e576bea6482ba4314');
INSERT INTO "edition_texts" VALUES(3,'68453ca70d3c37d5c381295fcfb70d3a');
INSERT INTO "edition_texts" VALUES(5,'74372b8801ca299124aab79f84683c6d');
INSERT INTO "edition_texts" VALUES(1,'97f273b9455d22e64b23038824b71728');
INSERT INTO "edition_texts" VALUES(6,'9936eea8f81fcfb150ae5fabd8ec7241');
INSERT INTO "edition_texts" VALUES(4,'f0fd58e51499dfc1446c64047a0406b6');
CREATE TABLE editions (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, jobnet TEXT NOT NULL, awaits_git INTEGER NOT NULL,
    body TEXT NOT NULL);
INSERT INTO "editions" VALUES(1,1.79878432580643415452e+09,'_settings',0,'{"time":1798784325.8064342,"digest":"e19da335ecfd068411505b3f2bfc9f82","files":[{"name":"_settings.toml","digest":"97f273b9455d22e64b23038824b71728","owner":"root"}],"changed":[{"name":"_settings.toml","digest":"97f273b9455d22e64b23038824b71728","owner":"root"}]}');
INSERT INTO "editions" VALUES(2,1.79878432580643415452e+09,'flow',0,'{"time":1798784325.8064342,"digest":"23d163c2eae6afe6c6c703cfb216e97f","files":[{"name":"flow.toml","digest":"526044995dd7635e576bea6482ba4314","owner":"root"}],"changed":[{"name":"flow.toml","digest":"526044995dd7635e576bea6482ba4314","owner":"root"}]}');
INSERT INTO "editions" VALUES(3,1.79878432580643415452e+09,'inbox',0,'{"time":1798784325.8064342,"digest":"12218d75cfcda7eef85af67371cc5cba","files":[{"name":"inbox.toml","digest":"68453ca70d3c37d5c381295fcfb70d3a","owner":"root"}],"changed":[{"name":"inbox.toml","digest":"68453ca70d3c37d5c381295fcfb70d3a","owner":"root"}]}');
INSERT INTO "editions" VALUES(4,1.79878432580643415452e+09,'orders',0,'{"time":1798784325.8064342,"digest":"a984830c7aaebf36d34f2b6342d76484","files":[{"name":"orders.toml","digest":"f0fd58e51499dfc1446c64047a0406b6","owner":"root"}],"changed":[{"name":"orders.toml","digest":"f0fd58e51499dfc1446c64047a0406b6","owner":"root"}]}');
INSERT INTO "editions" VALUES(5,1.79878432580643415452e+09,'payroll',0,'{"time":1798784325.8064342,"digest":"77b195308bd01b589efa2264ff203f64","files":[{"name":"payroll.toml","digest":"74372b8801ca299124aab79f84683c6d","owner":"root"}],"changed":[{"name":"payroll.toml","digest":"74372b8801ca299124aab79f84683c6d","owner":"root"}]}');
INSERT INTO "editions" VALUES(6,1.79878432580643415452e+09,'rates',0,'{"time":1798784325.8064342,"digest":"e39bde39ea8052d105ee0ea0c1553bd0","files":[{"name":"rates.toml","digest":"9936eea8f81fcfb150ae5fabd8ec7241","owner":"root"}],"changed":[{"name":"rates.toml","digest":"9936eea8f81fcfb150ae5fabd8ec7241","owner":"root"}]}');
CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, body TEXT NOT NULL);
INSERT INTO "events" VALUES(1,1.79878432591291236878e+09,'{"id":"100","time":1798784325.9129124,"host":"east","message":"west"}');
CREATE TABLE generations (
    id INTEGER PRIMARY KEY, jobnet TEXT NOT NULL, number INTEGER NOT NULL, definition TEXT NOT NULL,
    date TEXT NOT NULL, planned REAL NOT NULL, set_id INTEGER NOT NULL,
    started REAL, ended REAL, problem INTEGER NOT NULL, body TEXT NOT NULL, work INTEGER NOT NULL DEFAULT 0, must_be_told INTEGER NOT NULL DEFAULT 0, problem_kind TEXT);
INSERT INTO "generations" VALUES(1,'inbox',1,'12218d75cfcda7eef85af67371cc5cba','2027-01-01',1.79878432580926299094e+09,1,NULL,NULL,0,'{"id":1,"jobnet":"inbox","number":1,"definition":"12218d75cfcda7eef85af67371cc5cba","origin":"condition","created":1798784325.809263,"planned":1798784325.809263,"date":"2027-01-01","nominal_date":"2027-01-01","timezone":"UTC","set":{"id":1,"first":1,"start":1},"monitor":{},"root":{"status":"monitoring","revision":3,"started":1798784325.809263,"attempts":{},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}},"due":true}',0,0,NULL);
INSERT INTO "generations" VALUES(3,'flow',1,'23d163c2eae6afe6c6c703cfb216e97f','2027-01-01',1.7987843258536310196e+09,2,1.7987843258536310196e+09,1.79878432591291236878e+09,1,'{"id":3,"jobnet":"flow","number":1,"definition":"23d163c2eae6afe6c6c703cfb216e97f","work":3,"origin":"hand","by":"root","starter":"root","created":1798784325.853631,"planned":1798784325.853631,"date":"2027-01-01","nominal_date":"2027-01-01","timezone":"UTC","params":{"REGION":"west"},"folder":"/srv/jobnets","set":{"id":2,"first":3,"start":3,"start_work":3},"root":{"status":"failed","reason":["IN_UNIT",{"path":"entry","cause":["EXIT",{"code":1}]}],"revision":85,"turn":1798784325.853631,"started":1798784325.853631,"ended":1798784325.9129124,"attempts":{},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}},"due":true,"started":1798784325.853631,"problems":{"failure":{"kind":"failed","topic":"failure","reason":["IN_UNIT",{"path":"entry","cause":["EXIT",{"code":1}]}],"since":1798784325.9103055,"unit":"entry"}},"took":0.059281349182128906,"failures":1,"first_failure":{"kind":"failed","topic":"failure","reason":["IN_UNIT",{"path":"entry","cause":["EXIT",{"code":1}]}],"since":1798784325.9103055,"unit":"entry"}}',3,1,'failed');
INSERT INTO "generations" VALUES(14,'orders',1,'a984830c7aaebf36d34f2b6342d76484','2027-01-01',1.79878432592118954651e+09,3,1.79878432592118954651e+09,NULL,1,'{"id":14,"jobnet":"orders","number":1,"definition":"a984830c7aaebf36d34f2b6342d76484","work":14,"origin":"hand","by":"root","starter":"root","created":1798784325.9211895,"planned":1798784325.9211895,"date":"2027-01-01","nominal_date":"2027-01-01","timezone":"UTC","folder":"/srv/jobnets","set":{"id":3,"first":14,"start":14,"start_work":14},"root":{"status":"running","revision":35,"turn":1798784325.9211895,"started":1798784325.9211895,"attempts":{},"steering":{},"punctuality":{},"repair":{},"order":{"at":2,"moves":2},"visit":{}},"due":true,"started":1798784325.9211895,"problems":{"failure":{"kind":"failed","topic":"failure","reason":["IN_UNIT",{"path":"ship","cause":["EXIT",{"code":1}]}],"since":1798784325.9379542,"unit":"ship"}},"running_since":1798784325.9211895,"failures":1,"first_failure":{"kind":"failed","topic":"failure","reason":["IN_UNIT",{"path":"ship","cause":["EXIT",{"code":1}]}],"since":1798784325.9379542,"unit":"ship"}}',14,1,'failed');
INSERT INTO "generations" VALUES(18,'rates',1,'e39bde39ea8052d105ee0ea0c1553bd0','2027-01-01',1.79878432596249651911e+09,4,1.79878432596249651911e+09,1.79878432597060585029e+09,0,'{"id":18,"jobnet":"rates","number":1,"definition":"e39bde39ea8052d105ee0ea0c1553bd0","work":18,"origin":"hand","by":"root","starter":"root","created":1798784325.9624965,"planned":1798784325.9624965,"date":"2027-01-01","nominal_date":"2027-01-01","timezone":"UTC","folder":"/srv/jobnets","set":{"id":4,"first":18,"start":18,"start_work":18},"root":{"status":"succeeded","revision":19,"turn":1798784325.9624965,"started":1798784325.9624965,"ended":1798784325.9706059,"attempts":{},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}},"due":true,"started":1798784325.9624965,"took":0.008109331130981445}',18,0,NULL);
INSERT INTO "generations" VALUES(20,'payroll',1,'77b195308bd01b589efa2264ff203f64','2999-01-25',32474277000.0,5,NULL,NULL,0,'{"id":20,"jobnet":"payroll","number":1,"definition":"77b195308bd01b589efa2264ff203f64","origin":"schedule","created":1798784326.1410909,"planned":32474277000.0,"scheduled":true,"listed":true,"date":"2999-01-25","nominal_date":"2999-01-25","timezone":"Asia/Tokyo","set":{"id":5,"first":20,"start":20},"root":{"revision":4,"attempts":{},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}},"steered":true,"notes":[{"time":1798784326.1410909,"user":"root","text":"until the audit","action":"hold","unit":"ok"}]}',0,0,NULL);
CREATE TABLE jobnets (name TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "jobnets" VALUES('broken','{"name":"broken","error":"/srv/jobnets/broken.toml:1: not valid TOML: expected '']'' at the end of a table declaration; a name with spaces or non-ASCII letters needs quotes, as in [jobs.\"my job\"]"}');
INSERT INTO "jobnets" VALUES('flow','{"name":"flow","definition":"23d163c2eae6afe6c6c703cfb216e97f","numbers":1,"reported_failing":true,"known_since":1798784325.8064342}');
INSERT INTO "jobnets" VALUES('inbox','{"name":"inbox","definition":"12218d75cfcda7eef85af67371cc5cba","numbers":1,"known_since":1798784325.8064342,"monitors":{"go":{"source":"Events:","cursor":{"after":1,"keys":"7e62b89dc284129f13aa3c33063ebe69"},"keys":"744695018c8821d99f724269ed775893","since":1798784325.809263},"file":{"source":"Files:","cursor":{"pattern":"/nonexistent/*.csv"},"keys":"1a790f56b0bdcb9208ec99b1c4fac5b7","since":1798784325.809263}}}');
INSERT INTO "jobnets" VALUES('orders','{"name":"orders","definition":"a984830c7aaebf36d34f2b6342d76484","numbers":1,"reported_failing":true,"known_since":1798784325.8064342}');
INSERT INTO "jobnets" VALUES('rates','{"name":"rates","definition":"e39bde39ea8052d105ee0ea0c1553bd0","numbers":1,"known_since":1798784325.8064342}');
INSERT INTO "jobnets" VALUES('payroll','{"name":"payroll","definition":"77b195308bd01b589efa2264ff203f64","numbers":1,"known_since":1798784325.8064342,"accounted":[[1798784325.809263,1798784325.809263]],"planned_by":"77b195308bd01b589efa2264ff203f64","planned_since":1798784325.809263}');
CREATE TABLE marks (name TEXT PRIMARY KEY, value) WITHOUT ROWID
;
INSERT INTO "marks" VALUES('commits',18);
CREATE TABLE notices (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL);
INSERT INTO "notices" VALUES(1,'{"word":"failed","target":"flow@1","reason":"entry: exit 1","time":1798784325.9103055,"receiver":{"on":["failed"],"run":"false"},"peers":[{"on":["failed"],"run":"false"}],"about":{"date":"2027-01-01","log":[3,7,2]}}');
INSERT INTO "notices" VALUES(2,'{"word":"failed","target":"orders@1","reason":"ship: exit 1","time":1798784325.9379542,"receiver":{"on":["failed"],"run":"false"},"peers":[{"on":["failed"],"run":"false"}],"about":{"date":"2027-01-01","log":[14,2,1]}}');
CREATE TABLE outcomes (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, jobnet TEXT NOT NULL, status TEXT NOT NULL,
    took REAL NOT NULL, failures INTEGER NOT NULL);
INSERT INTO "outcomes" VALUES(3,1.79878432591291236878e+09,'flow','failed',5.928134918212890625e-02,1);
INSERT INTO "outcomes" VALUES(18,1.79878432597060585029e+09,'rates','succeeded',8.1093311309814453125e-03,0);
CREATE TABLE outgoing (request TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE pruned (generation INTEGER PRIMARY KEY);
INSERT INTO "pruned" VALUES(9999);
CREATE TABLE repeats (key TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID
;
INSERT INTO "repeats" VALUES('47ca441196a19b6f9a638b2f273aa3f4','{"jobnet":"orders","last":{"word":"failed","target":"orders@1","reason":"ship: exit 1","time":1798784325.9379542,"receiver":{"on":["failed"],"run":"false"},"peers":[{"on":["failed"],"run":"false"}],"about":{"date":"2027-01-01","log":[14,2,1]}},"sent":1798784325.9379542}');
INSERT INTO "repeats" VALUES('cf7071335897c50d8712cef82df6fe5b','{"jobnet":"flow","last":{"word":"failed","target":"flow@1","reason":"entry: exit 1","time":1798784325.9103055,"receiver":{"on":["failed"],"run":"false"},"peers":[{"on":["failed"],"run":"false"}],"about":{"date":"2027-01-01","log":[3,7,2]}},"sent":1798784325.9103055}');
CREATE TABLE shared (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL);
INSERT INTO "shared" VALUES(1,'{"next_id":22,"last_set_id":5,"settings":{"pools":{"db":1},"host_name":"east","timezone":"UTC","notify":[{"on":["failed"],"run":"false"}],"access":{},"hosts":{"db1":{"ssh":"db1"}},"workgroups":{"etl":{"hosts":["db1"]}}},"settings_text":"\nhost_name = \"east\"\npools.db = 1\nnotify = { run = \"false\", on = \"failed\" }\ncalendars.bank.closed = [\"sat\", \"sun\", \"12-31\", 2027-08-13]\ncalendars.bank.base_day = 26\ncalendars.bank.base_time = \"06:00\"\nhosts.db1.ssh = \"db1\"\nworkgroups.etl.hosts = \"db1\"\n","has_served":true}');
CREATE TABLE spent (
    work INTEGER, unit TEXT, body TEXT NOT NULL, PRIMARY KEY (work, unit)) WITHOUT ROWID;
INSERT INTO "spent" VALUES(3,'/be5b668abe821433fe36b939859575f4','{"work":3,"unit":"/be5b668abe821433fe36b939859575f4","number":1,"attempt":1,"path":"check"}');
INSERT INTO "spent" VALUES(3,'check','{"work":3,"unit":"check","number":1,"attempt":1}');
CREATE TABLE standalone_problems (
    jobnet TEXT, key TEXT, body TEXT NOT NULL, PRIMARY KEY (jobnet, key)) WITHOUT ROWID;
INSERT INTO "standalone_problems" VALUES('','part notify a2d876cde82ce611cdaf1ef1ffaf1576','{"kind":"error","topic":"part","reason":["TEXT",{"text":"a notice cannot be delivered to receiver 1 of the settings: its command exited with 1; the engine''s log has what it said"}],"since":1798784325.9293177,"detail":"notify a2d876cde82ce611cdaf1ef1ffaf1576","excused":true}');
INSERT INTO "standalone_problems" VALUES('broken','file','{"kind":"error","topic":"file","reason":["TEXT",{"text":"/srv/jobnets/broken.toml:1: not valid TOML: expected '']'' at the end of a table declaration; a name with spaces or non-ASCII letters needs quotes, as in [jobs.\"my job\"]"}],"since":1798784325.8064342,"jobnet":"broken"}');
CREATE TABLE taken (
    jobnet TEXT, taker TEXT, subject TEXT, time REAL NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (jobnet, taker, subject)) WITHOUT ROWID;
INSERT INTO "taken" VALUES('rates','came','rates.csv',1.79878432597060585029e+09,'{"jobnet":"rates","taker":"came","subject":"rates.csv","fingerprint":"21856d 18f690d03b829520 4 18f690d03b8344ef ef37f0558d8c 7005aa1efdd7 d867f874dbbd","date":"2027-01-01","generation":18,"time":1798784325.9706059}');
CREATE TABLE texts (digest TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "texts" VALUES('97f273b9455d22e64b23038824b71728','"\nhost_name = \"east\"\npools.db = 1\nnotify = { run = \"false\", on = \"failed\" }\ncalendars.bank.closed = [\"sat\", \"sun\", \"12-31\", 2027-08-13]\ncalendars.bank.base_day = 26\ncalendars.bank.base_time = \"06:00\"\nhosts.db1.ssh = \"db1\"\nworkgroups.etl.hosts = \"db1\"\n"');
INSERT INTO "texts" VALUES('526044995dd7635e576bea6482ba4314','"\nparams.REGION = \"east\"\ndefaults = { cwd = \"/\", pools = \"db\" }\njobs.check.run = ''echo \"N=7\" >> \"$JOBNET_OUTPUT\"; exit 4''\njobs.check.warn_above = 3\njobs.check.timeout = \"1h\"\njobs.check.once = true\njobs.low = { after = \"check\", judge.code = \"4..5\", then = \"order\", else = \"note\" }\njobs.order = { for_each.STORE = [\"001\", \"\u6771\u4eac\"], run = [\"test\", \"${N}\", \"=\", \"7\"] }\njobs.note = { run = \"true\", on = \"etl\" }\njobs.entry.after = \"low\"\njobs.entry.run = ''[ \"$JOBNET_ATTEMPT\" -gt 2 ]''\njobs.entry.retry = { count = 1, delay = \"0s\" }\njobs.page = { recovers = \"entry\", send_event = { id = \"100\", message = \"${REGION}\" } }\njobs.last = { after = \"entry\", wait = \"10ms\" }\n"');
INSERT INTO "texts" VALUES('68453ca70d3c37d5c381295fcfb70d3a','"\nstart.events.go = { wait_event = \"100\", pass.WHAT = \"message\" }\nstart.events.file.wait_file = \"/nonexistent/*.csv\"\njobs.load.run = \"true\"\n"');
INSERT INTO "texts" VALUES('f0fd58e51499dfc1446c64047a0406b6','"\nchain = true\ndefaults.cwd = \"/\"\njobs.take = { run = ''echo \"ORDER=4711\" >> \"$JOBNET_OUTPUT\"'', on_code.\"3..9\" = \"done\" }\njobs.ship.run = ''[ \"$SCHEDULE_RESTARTING$ORDER\" = 14711 ]''\njobs.ship.on_error = \"suspend\"\njobs.ship.next = \"done\"\njobs.done.end = \"succeeded\"\n"');
INSERT INTO "texts" VALUES('74372b8801ca299124aab79f84683c6d','"\ncalendar = \"bank\"\ntimezone = \"Asia/Tokyo\"\ndeadline = \"06:00\"\nschedule.at = \"25:30\"\nschedule.days = [25, \"last open\"]\nschedule.if_closed = \"before\"\nschedule.from = 2999-01-01\njobs.ok.approval = { message = \"Pay?\", by = \"@payroll\" }\n"');
INSERT INTO "texts" VALUES('9936eea8f81fcfb150ae5fabd8ec7241','"jobs.came.wait_file = { path = \"rates.csv\", settle = \"0s\" }"');
CREATE TABLE tickets (name TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE units (
    generation INTEGER, unit INTEGER, body TEXT NOT NULL,
    PRIMARY KEY (generation, unit)) WITHOUT ROWID;
INSERT INTO "units" VALUES(3,1,'{"status":"warning","reason":["EXIT",{"code":4}],"revision":18,"turn":1798784325.853631,"started":1798784325.853631,"ended":1798784325.8703706,"code":4,"writes":{"N":"7"},"attempts":{"count":1,"context":13,"cpu_seconds":0.001731,"peak_memory":598016},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}}');
INSERT INTO "units" VALUES(3,2,'{"status":"succeeded","revision":25,"turn":1798784325.8709917,"started":1798784325.8709917,"ended":1798784325.8709917,"verdict":true,"attempts":{"count":1},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}}');
INSERT INTO "units" VALUES(3,3,'{"status":"succeeded","revision":54,"turn":1798784325.8709917,"started":1798784325.8709917,"ended":1798784325.8965755,"attempts":{},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}}');
INSERT INTO "units" VALUES(3,4,'{"status":"succeeded","revision":44,"turn":1798784325.8709917,"started":1798784325.8709917,"ended":1798784325.8780363,"code":0,"attempts":{"count":1,"context":40,"cpu_seconds":0.001285,"peak_memory":319488},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}}');
INSERT INTO "units" VALUES(3,5,'{"status":"succeeded","revision":52,"turn":1798784325.8709917,"started":1798784325.8849523,"ended":1798784325.8936596,"code":0,"attempts":{"count":1,"context":40,"cpu_seconds":0.001008,"peak_memory":311296},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}}');
INSERT INTO "units" VALUES(3,6,'{"status":"bypassed","reason":["NOT_CHOSEN",{"judgment":"low"}],"revision":31,"turn":1798784325.8709917,"attempts":{},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}}');
INSERT INTO "units" VALUES(3,7,'{"status":"failed","reason":["EXIT",{"code":1}],"revision":73,"turn":1798784325.8965755,"started":1798784325.8965755,"ended":1798784325.9101348,"code":1,"attempts":{"count":2,"retries":1,"restarting":true,"context":69,"cpu_seconds":0.001552,"peak_memory":593920},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}}');
INSERT INTO "units" VALUES(3,8,'{"status":"succeeded","revision":82,"turn":1798784325.9103055,"started":1798784325.9103055,"ended":1798784325.9129124,"attempts":{"count":1},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}}');
INSERT INTO "units" VALUES(3,9,'{"status":"blocked","reason":["NEED_FAILED",{"name":"entry"}],"revision":75,"attempts":{},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}}');
INSERT INTO "units" VALUES(14,1,'{"status":"succeeded","revision":19,"turn":1798784325.9211895,"started":1798784325.9211895,"ended":1798784325.9270642,"code":0,"writes":{"ORDER":"4711"},"attempts":{"count":1,"context":15,"cpu_seconds":0.001346,"peak_memory":593920},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{"move":1,"count":1}}');
INSERT INTO "units" VALUES(14,2,'{"status":"held","reason":["EXIT",{"code":1}],"revision":33,"turn":1798784325.9294634,"started":1798784325.9294634,"ended":1798784325.937699,"code":1,"attempts":{"count":1,"context":27,"cpu_seconds":0.001297,"peak_memory":593920},"steering":{"hold":{"reason":["SUSPENDED",{"cause":["EXIT",{"code":1}]}],"group":true}},"punctuality":{},"repair":{},"order":{},"visit":{"move":2,"count":1,"carried":{"ORDER":"4711"},"suspended":true}}');
INSERT INTO "units" VALUES(18,1,'{"status":"succeeded","revision":16,"turn":1798784325.9624965,"started":1798784325.9624965,"ended":1798784325.9706059,"code":0,"attempts":{"count":1},"steering":{},"punctuality":{},"repair":{},"order":{},"visit":{}}');
INSERT INTO "units" VALUES(20,1,'{"revision":2,"attempts":{},"steering":{"hold":{"reason":["HELD_BY",{"user":"root","time":"01-01 15:18"}]}},"punctuality":{},"repair":{},"order":{},"visit":{}}');
CREATE TABLE unpaired (id INTEGER PRIMARY KEY, jobnet TEXT NOT NULL, body TEXT NOT NULL);
INSERT INTO "unpaired" VALUES(13,'inbox','{"id":13,"event":"go","occurrence":{"time":1798784325.9129124,"information":{"id":"100","host":"east","severity":"notice","message":"west","time":"2027-01-01T06:18:45.912+00:00"}}}');
CREATE TABLE work (
    id INTEGER PRIMARY KEY, jobnet TEXT NOT NULL, date TEXT NOT NULL, nominal_date TEXT NOT NULL,
    params TEXT NOT NULL, kind TEXT NOT NULL, planned REAL NOT NULL, terms INTEGER NOT NULL,
    changed REAL NOT NULL, succeeded REAL, body TEXT NOT NULL);
INSERT INTO "work" VALUES(3,'flow','2027-01-01','2027-01-01','[["REGION","west"]]','hand',0.0,2836878786,1.79878432591291236878e+09,NULL,'{"id":3,"jobnet":"flow","kind":"hand","date":"2027-01-01","nominal_date":"2027-01-01","created":1798784325.853631,"changed":1798784325.9129124,"given":{"REGION":"west"},"params":{"REGION":"west"},"planned":0.0,"terms":2836878786,"last":{"generation":3,"number":1,"status":"failed","ended":1798784325.9129124,"started":1798784325.853631},"failures":1}');
INSERT INTO "work" VALUES(14,'orders','2027-01-01','2027-01-01','[]','hand',0.0,2327203579,1.79878432592118954651e+09,NULL,'{"id":14,"jobnet":"orders","kind":"hand","date":"2027-01-01","nominal_date":"2027-01-01","created":1798784325.9211895,"changed":1798784325.9211895,"planned":0.0,"terms":2327203579}');
INSERT INTO "work" VALUES(18,'rates','2027-01-01','2027-01-01','[]','hand',0.0,2327203579,1.79878432597060585029e+09,1.79878432597060585029e+09,'{"id":18,"jobnet":"rates","kind":"hand","date":"2027-01-01","nominal_date":"2027-01-01","created":1798784325.9624965,"changed":1798784325.9706059,"planned":0.0,"terms":2327203579,"last":{"generation":18,"number":1,"status":"succeeded","ended":1798784325.9706059,"started":1798784325.9624965},"success":{"generation":18,"number":1,"status":"succeeded","ended":1798784325.9706059,"started":1798784325.9624965}}');
CREATE UNIQUE INDEX by_number ON generations (jobnet, number);
CREATE INDEX by_date ON generations (jobnet, date);
CREATE INDEX by_plan ON generations (jobnet, planned);
CREATE INDEX by_set ON generations (set_id);
CREATE INDEX started ON generations (jobnet, number) WHERE started IS NOT NULL;
CREATE INDEX active ON generations (id) WHERE ended IS NULL;
CREATE INDEX problems ON generations (jobnet) WHERE problem;
CREATE INDEX problems_by_id ON generations (id) WHERE problem;
CREATE INDEX problems_by_kind ON generations (problem_kind) WHERE problem;
CREATE INDEX prunable ON generations (jobnet, number) WHERE ended IS NOT NULL AND NOT problem;
CREATE INDEX problems_by_work ON generations (work) WHERE problem;
CREATE INDEX by_definition ON generations (definition);
CREATE INDEX never_started ON generations (jobnet, ended, id)
    WHERE started IS NULL AND ended IS NOT NULL;
CREATE INDEX work_by_start ON work (jobnet, date, params, kind, planned);
CREATE INDEX work_by_terms ON work (jobnet, date, terms);
CREATE INDEX work_moved ON work (jobnet, nominal_date) WHERE nominal_date != date;
CREATE INDEX work_spans ON work (jobnet, date) WHERE kind = 'span';
CREATE INDEX work_succeeded ON work (jobnet, succeeded) WHERE succeeded IS NOT NULL;
CREATE INDEX taken_by_time ON taken (jobnet, taker, time);
CREATE INDEX outcomes_by_jobnet ON outcomes (jobnet, time, id, status, took, failures);
CREATE INDEX contexts_by_definition ON contexts (definition);
CREATE INDEX editions_by_jobnet ON editions (jobnet, id, time);
CREATE INDEX editions_by_time ON editions (time);
CREATE INDEX editions_awaiting_git ON editions (id) WHERE awaits_git = 1;
CREATE INDEX editions_by_text ON edition_texts (digest);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('audit',4);
INSERT INTO "sqlite_sequence" VALUES('notices',2);
INSERT INTO "sqlite_sequence" VALUES('events',1);
COMMIT;
PRAGMA user_version = 2;
