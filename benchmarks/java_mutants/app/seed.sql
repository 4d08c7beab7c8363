create table products (sku text primary key, price numeric, category text, stock int, active boolean);
insert into products values
  ('LMP-2040', 39.90, 'home', 60, true),
  ('MUG-1001', 7.50, 'home', 500, true),
  ('BOK-3310', 12.00, 'books', 80, true),
  ('PEN-0007', 1.25, 'office', 900, true),
  ('DSK-8800', 249.00, 'furniture', 12, true),
  ('GFT-0025', 25.00, 'giftcard', 1000, true),
  ('CBL-4102', 8.99, 'office', 0, true),
  ('OLD-9001', 5.00, 'home', 40, false);

create table coupons (code text primary key, percent_off int, amount_off numeric, minimum_spend numeric, expired boolean);
insert into coupons values
  ('SPRING23', 20, 0, 0, true),
  ('WELCOME10', 10, 0, 0, false),
  ('TENOFF', 0, 10.00, 60.00, false),
  ('BULK25', 25, 0, 300.00, false);

create table employees (staff_no text primary key, hourly_cents int, weekly_hours int, grade text, has_left boolean);
insert into employees values
  ('E10277', 1480, 38, 'operator', true),
  ('E10412', 1725, 38, 'operator', false),
  ('E20051', 1390, 16, 'apprentice', false),
  ('E30009', 4150, 40, 'manager', false);

create table tariffs (code text primary key, day_rate numeric, night_rate numeric, standing_charge numeric);
insert into tariffs values
  ('STANDARD', 0.2450, null, 0.5380),
  ('ECONOMY7', 0.2985, 0.1320, 0.5410),
  ('TRADE', 0.2275, null, 0.8900);

create table supplies (point_no text primary key, tariff text references tariffs, category text, yearly_kwh int, solar_kw int, disconnected boolean);
insert into supplies values
  ('SP10448201', 'STANDARD', 'domestic', 2900, 0, false),
  ('SP10517736', 'ECONOMY7', 'domestic', 5200, 4, false),
  ('SP10930054', 'STANDARD', 'domestic', 3100, 0, true),
  ('SP20061189', 'STANDARD', 'assisted', 2400, 0, false),
  ('SP70002315', 'TRADE', 'business', 26000, 10, false);
