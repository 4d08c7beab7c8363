create table orders (id serial primary key, charge_id text, cents int not null, api_key text);
