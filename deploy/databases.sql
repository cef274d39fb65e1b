-- Compose has psql run this once, when PostgreSQL's volume is new.
\getenv temporal TEMPORAL_DB_PASSWORD
\getenv faultwright FAULTWRIGHT_DB_PASSWORD

CREATE ROLE temporal LOGIN PASSWORD :'temporal';
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;

CREATE ROLE faultwright LOGIN PASSWORD :'faultwright';
CREATE DATABASE faultwright OWNER faultwright;

REVOKE CONNECT ON DATABASE temporal, temporal_visibility, faultwright FROM PUBLIC;
